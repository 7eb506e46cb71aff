// Loops and tasks over grids: who runs what, and what moves.
#include <mutex>

#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;
using plane_in = view<const word, 2>;
using plane_out = view<word, 2>;

struct five_point {
  PLACID_FUNCTION void operator()(index_t i, index_t j, plane_in a, plane_out b) const {
    b(i, j) = a(i, j) + 3 * a(i - 1, j) + 5 * a(i + 1, j) + 7 * a(i, j - 1) + 11 * a(i, j + 1);
  }
};

struct red_black {
  index_t colour;

  PLACID_FUNCTION void operator()(index_t i, index_t j, plane_in a, plane_out b) const {
    if ((i + j) % 2 == colour) five_point{}(i, j, a, b);
  }
};

/// Two arrays, and the same steps on plain vectors.
class relaxation {
public:
  relaxation(runtime& rt, exec_place_grid grid, index_t rows, index_t columns, bool periodic,
             partitioner split = {})
      : rt_(rt),
        grid_(std::move(grid)),
        split_(std::move(split)),
        periodic_(periodic),
        u_(rt.create<word>(rows, columns)),
        v_(rt.create<word>(rows, columns)) {
    for (const auto& each : {u_, v_})
      write_codes(rt, split_, grid_, each.bounds(), each.write(piece));
    for_each_point(u_.bounds(),
                   [&](const auto& at) { expected_.push_back(code_of(at[0], at[1])); });
  }

  /// Returns the bytes that it moved.
  std::size_t step(const relative_region& around = faces(1)) {
    const std::size_t before = rt_.stats().bytes_copied();
    const box<2> cells = u_.bounds().shrunk(periodic_ ? 0 : 1);
    rt_.parallel_for(split_.over(u_.bounds()), grid_, cells,
                     u_.read(periodic_ ? around.periodic() : around), v_.write(piece),
                     five_point{});
    std::swap(u_, v_);
    const std::vector<word> old = expected_;
    const index_t rows = u_.extent(0);
    const index_t columns = u_.extent(1);
    const auto at = [&](index_t i, index_t j) {
      return old[(i + rows) % rows * columns + (j + columns) % columns];
    };
    for (index_t i = cells.lo[0]; i < cells.hi[0]; ++i) {
      for (index_t j = cells.lo[1]; j < cells.hi[1]; ++j) {
        expected_[i * columns + j] =
            at(i, j) + 3 * at(i - 1, j) + 5 * at(i + 1, j) + 7 * at(i, j - 1) + 11 * at(i, j + 1);
      }
    }
    return rt_.stats().bytes_copied() - before;
  }

  std::size_t steady_step(const relative_region& around = faces(1)) {
    for (int i = 0; i < 3; ++i) step(around);
    return step(around);
  }

  [[nodiscard]] bool is_right() const {
    std::vector<word> found(expected_.size());
    rt_.copy(u_.read().at(data_place::host()),
             rt_.adopt(found.data(), u_.extent(0), u_.extent(1)).write());
    return found == expected_;
  }

private:
  runtime& rt_;
  exec_place_grid grid_;
  partitioner split_;
  bool periodic_;
  logical_data<word, 2> u_;
  logical_data<word, 2> v_;
  std::vector<word> expected_;
};

using grid_loops = on_machine;
INSTANTIATE_TEST_SUITE_P(on, grid_loops, all_machines, name_machine);

TEST_P(grid_loops, run_each_element_exactly_once) {
  for (const exec_place_grid& grid :
       {grid_of(4).reshape(2, 2), grid_of(6).reshape(2, 3), grid_of(7)}) {
    for (const partitioner& split : std::vector<partitioner>{blocked{}, tiled{3}, tiled{4, 1000}}) {
      for (const auto& [rows, columns] : {std::pair{100, 1}, {1, 9}, {2, 2}, {13, 17}}) {
        auto x = rt.create<word>(rows, columns);
        write_codes(rt, split, grid, x.bounds(), x.write(piece));
        add(rt, split, grid, x.bounds(), x.rw(piece), 2);
        expect_codes(rt, x.read(), 2);
      }
    }
  }
  EXPECT_NO_THROW(rt.wait());
}

/// The corner's halo could share memory with either neighbour's, but not with both.
TEST(halos_under_a_budget, stay_with_their_view_where_a_device_has_an_l_of_pieces) {
  for (const std::size_t budget : {14'000, 9000, 7488}) {
    runtime rt(machine::simulated(2));
    const exec_place own = exec_place::device(0);
    const exec_place_grid grid(std::vector{exec_place::device(1), own, own, own});
    relaxation field(rt, grid.reshape(2, 2), 24, 24, false);
    rt.set_budget(data_place::device(0), 0);
    rt.set_budget(data_place::device(0), budget);
    field.step();
    EXPECT_TRUE(field.is_right()) << budget;
  }
}

TEST(periodic_halos, leave_a_spoiled_cell_spoiled_for_its_own_piece) {
  runtime rt(machine::simulated(2));
  const auto u = rt.create<word>(8, 8);
  const auto v = rt.create<word>(8, 8);
  const box<2> edge({7, 3}, {8, 4});
  rt.fill(u.write().at(data_place::host()), word{1});
  rt.task(exec_place::host(), u.write(edge), [](plane_out) { throw std::runtime_error("spoil"); });
  EXPECT_THROW(rt.wait(), task_error);
  rt.parallel_for(rt.all_devices(), u.bounds(), u.read(faces(1).periodic()), v.write(piece),
                  five_point{});
  EXPECT_THROW((void)rt.acquire(v.read(edge)), task_error);
}

TEST_P(grid_loops, give_a_stencil_the_same_bits_however_it_is_split) {
  for (const bool periodic : {false, true}) {
    for (const auto& [split, grid] :
         {std::pair<partitioner, exec_place_grid>{blocked{}, rt.all_devices()},
          {blocked{1}, grid_of(3)},
          {blocked{}, grid_of(6).reshape(3, 2)},
          {tiled{4}, grid_of(4).reshape(2, 2)},
          {blocked{}, grid_of(40)},
          {blocked{}, {exec_place::host(), far()}}}) {
      relaxation work(rt, grid, 19, 14, periodic, split);
      work.steady_step();
      EXPECT_TRUE(work.is_right()) << split.to_string() << " on a " << grid.to_string();
    }
  }
}

TEST_P(grid_loops, may_go_round_a_periodic_array_that_is_shorter_than_the_radius) {
  relaxation work(rt, rt.all_devices(), 1, 2, true);
  work.steady_step(halo(5));
  EXPECT_TRUE(work.is_right());
}

TEST_P(grid_loops, may_name_one_array_twice_for_a_red_black_sweep) {
  const auto sweep = [&](const exec_place& where) {
    auto x = rt.create<word>(12, 11);
    write_codes(rt, where.as_grid()[0], x.write());
    for (index_t colour = 0; colour < 6; ++colour) {
      rt.parallel_for(where, x.bounds().shrunk(1), x.read(faces(1)), x.rw(piece),
                      red_black{colour % 2});
    }
    const auto cells = rt.acquire(x.read());
    return std::vector(cells.data(), cells.data() + cells.size());
  };
  EXPECT_EQ(sweep(grid_of(4).reshape(2, 2)), sweep(exec_place::host()));
}

struct sum_of_row {
  PLACID_FUNCTION void operator()(index_t i, plane_in a, view<word> sums) const {
    sums(i) = a(2 * i, 0) + a(2 * i + 1, 2);
  }
};

TEST_P(grid_loops, take_regions_from_a_function_of_the_part) {
  auto a = rt.create<word>(20, 3);
  auto sums = rt.create<word>(10);
  write_codes(rt, far(), a.write());
  const auto two_rows_each = [](box<1> part) {
    EXPECT_FALSE(part.empty());
    return box<2>({2 * part.lo[0], 0}, {2 * part.hi[0], 99});
  };
  rt.parallel_for(grid_of(12), sums.bounds(), a.read(two_rows_each), sums.write(piece),
                  sum_of_row{});
  const std::vector<word> found = values_of(rt, sums);
  for (index_t i = 0; i < 10; ++i) EXPECT_EQ(found[i], code_of(2 * i, 0) + code_of(2 * i + 1, 2));
  EXPECT_EQ(rt.stats().tasks(), 2U);
}

TEST_P(grid_loops, of_tasks_run_the_body_once_for_each_place_with_its_piece) {
  auto x = rt.create<word>(10);
  std::mutex lock;
  std::vector<std::pair<index_t, index_t>> seen;
  const auto note = [&](box<1> part, view<word> cells) {
    EXPECT_EQ(cells.bounds(), part);
    const std::scoped_lock held(lock);
    seen.emplace_back(part.lo[0], part.hi[0]);
  };
  rt.task(grid_of(4), x.bounds(), x.write(piece),
          either{[note](stream, box<1> part, view<word> cells) { note(part, cells); }, note});
  rt.wait();
  EXPECT_THAT(seen, UnorderedElementsAre(std::pair(0, 3), std::pair(3, 6), std::pair(6, 8),
                                         std::pair(8, 10)));

  seen.clear();
  const auto whole = [note](view<word> cells) { note(cells.bounds(), cells); };
  rt.task(tiled{4}, grid_of(2), x.rw(piece),
          either{[whole](stream, view<word> cells) { whole(cells); }, whole});
  rt.wait();
  EXPECT_THAT(seen, UnorderedElementsAre(std::pair(0, 4), std::pair(4, 8), std::pair(8, 10)));
}

TEST_P(grid_loops, that_fail_at_several_places_are_reported_once) {
  auto x = rt.create<word>(8);
  const auto give_up = [](auto&&... /*anything*/) { throw std::runtime_error("boom"); };
  rt.task(grid_of(4), x.write(piece), either{give_up, give_up});
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("boom"));
  EXPECT_NO_THROW(rt.wait());
  EXPECT_THROW((void)rt.acquire(x.read(box<1>(7, 8))), task_error);
}

using halos = on_machine;
INSTANTIATE_TEST_SUITE_P(on, halos, linked_machines, name_machine);

TEST_P(halos, are_all_that_a_steady_step_copies) {
  const exec_place_grid square = rt.all_devices().reshape(2, 2);
  const auto cells_moved = [&](const exec_place_grid& grid, bool periodic, const partitioner& split,
                               const relative_region& around) {
    relaxation work(rt, grid, 40, 24, periodic, split);
    const std::size_t bytes = work.steady_step(around);
    EXPECT_TRUE(work.is_right());
    return bytes / sizeof(word);
  };
  // Without wrapping, the outermost cells never change.
  EXPECT_EQ(cells_moved(rt.all_devices(), false, blocked{}, faces(1)), 6U * 22);
  EXPECT_EQ(cells_moved(rt.all_devices(), false, blocked{1}, halo({1, 2})), 6U * 2 * 38);
  EXPECT_EQ(cells_moved(square, false, blocked{}, faces(1)), 2U * (22 + 38));
  EXPECT_EQ(cells_moved(square, false, blocked{}, halo(1)), 2U * (22 + 38) + 4);
  EXPECT_EQ(cells_moved(rt.all_devices(), true, blocked{}, faces(1)), 8U * 24);
  EXPECT_EQ(cells_moved(square, true, blocked{}, faces(1)), 4U * (24 + 40));
}

TEST_P(halos, leave_each_place_with_about_its_piece_whichever_dimension_is_split) {
  for (const int dimension : {0, 1}) {
    for (const bool periodic : {false, true}) {
      relaxation work(rt, rt.all_devices(), 4096, 4096 + 8, periodic, blocked{dimension});
      work.step();
      work.step();
      const std::size_t pieces = 2 * sizeof(word) * 4096 * 4104 / 4;
      for (int device = 0; device < 4; ++device) {
        EXPECT_LT(rt.stats().bytes_in_use(data_place::device(device)), pieces + pieces / 5);
      }
      EXPECT_TRUE(work.is_right());
    }
  }
}

TEST(halos_without_links, go_through_the_host) {
  runtime rt(machine::parse("sim:devices=4,peers=none"));
  relaxation work(rt, rt.all_devices(), 40, 24, false);
  EXPECT_EQ(work.steady_step(), sizeof(word) * 2 * 6 * 22);
  EXPECT_EQ(rt.stats().bytes_copied(data_place::device(0), data_place::device(1)), 0U);
  EXPECT_TRUE(work.is_right());
}

TEST(grid_sources, eight_readers_of_a_host_array_cost_one_upload_and_use_the_fastest_links) {
  const simulation sim({.gpus = 8, .island = 4});
  runtime rt = sim.start();
  auto x = rt.create<word>(100);
  write_codes(rt, exec_place::host(), x.write());
  rt.task(rt.all_devices(), x.read(), [](stream, view<const word>) {});
  const auto copied = [&](int from, int to) {
    return rt.stats().bytes_copied(data_place::device(from), data_place::device(to)) / sizeof(word);
  };
  std::size_t uploaded = 0;
  for (int device = 0; device < 8; ++device) uploaded += copied(-1, device);
  EXPECT_EQ(uploaded, 100U);
  EXPECT_THAT((std::vector{copied(0, 4), copied(4, 5), copied(4, 6), copied(4, 7)}),
              ElementsAre(100, 100, 100, 100));
}

TEST(grid_steps, need_no_barrier_so_far_places_run_ahead_of_a_stuck_one) {
  runtime rt(machine::simulated(4));
  auto u = rt.create<word>(40, 24);
  auto v = rt.create<word>(40, 24);
  for (const auto& each : {u, v})
    write_codes(rt, blocked{}, rt.all_devices(), u.bounds(), each.write(piece));
  const gate release;
  rt.task(exec_place::device(0), u.rw(box<2>({0, 0}, {10, 24})),
          either{[](stream, plane_out) {}, [release](plane_out) { release.pass(); }});
  for (int step = 0; step < 2; ++step, std::swap(u, v)) {
    rt.parallel_for(rt.all_devices(), u.bounds().shrunk(1), u.read(faces(1)), v.write(piece),
                    five_point{});
  }
  EXPECT_NO_THROW((void)rt.acquire(u.read(box<2>({35, 0}, {36, 24}))));
  release.open();
  EXPECT_NO_THROW(rt.wait());
}

TEST(grid_steps, run_a_large_interior_while_its_halo_is_still_to_come) {
  runtime rt(machine::simulated(2));
  const index_t n = 3000;
  auto u = rt.create<word>(n, n);
  auto v = rt.create<word>(n, n);
  write_codes(rt, blocked{}, rt.all_devices(), u.bounds(), u.write(piece));
  const gate release;
  rt.task(exec_place::device(1), u.rw(box<2>({n / 2, 0}, {n, n})),
          either{[](stream, plane_out) {}, [release](plane_out) { release.pass(); }});
  rt.parallel_for(rt.all_devices(), u.bounds().shrunk(1), u.read(faces(1)), v.write(piece),
                  five_point{});
  EXPECT_NO_THROW((void)rt.acquire(v.read(box<2>({n / 2 - 2, 1}, {n / 2 - 1, 2}))));
  release.open();
  EXPECT_NO_THROW(rt.wait());
}

}  // namespace
}  // namespace placid::testing
