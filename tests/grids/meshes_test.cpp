// What via(), segments() and blocked_at move, and the memory and the plans that they take.
#include <array>
#include <map>

#include "support/caller.hpp"
#include "support/edge_loop.hpp"
#include "support/machines.hpp"
#include "support/plans.hpp"

namespace placid::testing::meshes {
namespace {

using ::testing::ElementsAre;

using mesh_loops = on_machine;
INSTANTIATE_TEST_SUITE_P(on, mesh_loops, all_machines, name_machine);

TEST_P(mesh_loops, move_only_the_ghosts_and_their_sums) {
  const lattice_mesh mesh(GetParam().starts_with("cuda") || GetParam() == "sim:devices=4" ? 64 : 16,
                          true);
  edge_loop loop(rt, grid_of(4), mesh);
  loop.step();
  const std::size_t before = rt.stats().bytes_copied();
  loop.step();
  const std::size_t hops = GetParam().ends_with("peers=none") ? 2 : 1;
  const std::size_t moved = rt.stats().bytes_copied() - before;
  // Without links, a ghost of two devices goes to the host only once.
  const std::size_t most = devices() > 1 ? 2 * hops * mesh.ghosts() * sizeof(word) : 0;
  EXPECT_LE(moved, most);
  EXPECT_GE(moved, devices() == 4 ? most / hops : 0);
  EXPECT_EQ(values_of(rt, loop.x), loop.expected());
}

TEST_P(mesh_loops, run_from_a_cached_plan) {
  const lattice_mesh mesh(6, true);
  edge_loop loop(rt, grid_of(4), mesh);
  ignore_pauses(rt);
  for (int step = 0; step < 300; ++step) loop.step();
  EXPECT_GT(cached_runs(rt), 0U);
  EXPECT_EQ(values_of(rt, loop.x), loop.expected());
}

TEST_P(mesh_loops, can_repeat_while_a_flag_is_set) {
  const lattice_mesh mesh(6, true);
  edge_loop loop(rt, grid_of(4), mesh);
  edge_loop plain(rt, grid_of(4), mesh);
  const auto left = rt.create<word>();
  rt.fill(left.write(), 20);
  EXPECT_EQ(rt.repeat_while(left,
                            [&] {
                              loop.step();
                              count_down(rt, left);
                            }),
            20);
  for (int step = 0; step < 20; ++step) plain.step();
  EXPECT_EQ(values_of(rt, loop.x), plain.expected());
}

TEST_P(mesh_loops, leave_no_memory_behind) {
  const lattice_mesh mesh(8, true);
  for (int round = 0; round < 2; ++round) {
    edge_loop loop(rt, grid_of(4), mesh);
    for (int step = 0; step < 10; ++step) loop.step();
    rt.wait();
  }
  for (int device = -1; device < devices(); ++device)
    EXPECT_EQ(rt.stats().bytes_in_use(data_place::device(device)), 0U);
}

template <class I>
struct gather_named {
  PLACID_FUNCTION void operator()(index_t i, view<const I> at, view<const word> from,
                                  view<word> to) const {
    to(i) = at(i) < from.bounds().lo[0] ? 0 : from(at(i));
  }
};

TEST_P(mesh_loops, take_negative_indices_where_the_array_has_them) {
  const std::vector<std::int8_t> indices{-3, 4, -4, -3, 0, -100};
  const std::vector<word> values{10, 11, 12, 13, 14, 15, 16, 17};
  const auto at = rt.adopt(indices);
  const auto from = rt.adopt(values.data(), box<1>(-3, 5));
  const auto to = rt.create<word>(6);
  rt.parallel_for(blocked_at({0, 2, 2, 6}), grid_of(3), to.bounds(), at.read(piece),
                  from.read(via(at)), to.write(piece), gather_named<std::int8_t>{});
  EXPECT_THAT(values_of(rt, to), ElementsAre(10, 17, 0, 10, 13, 0));
}

TEST_P(mesh_loops, follow_adopted_indices_that_the_caller_changes_after_a_wait) {
  std::vector<index_t> indices{0, 2, 4, 6};
  const auto at = rt.adopt(indices);
  const auto from = rt.create<word>(8);
  const auto to = rt.create<word>(4);
  write_codes(rt, far(), from.write());
  for (index_t round = 0; round < 8; ++round) {
    indices[1] = round;
    rt.parallel_for(grid_of(2), to.bounds(), at.read(piece), from.read(via(at)), to.write(piece),
                    gather_named<index_t>{});
    EXPECT_THAT(values_of(rt, to), ElementsAre(code_of(0), code_of(round), code_of(4), code_of(6)));
    rt.wait();
  }
}

struct sum_rows {
  PLACID_FUNCTION void operator()(index_t i, view<const int> starts, view<const int> columns,
                                  view<const word> from, view<word> to) const {
    to(i) = 0;
    for (int k = starts(i); k < starts(i + 1); ++k) to(i) += from(columns(k));
  }
};

/// A GPU has a kernel of its own for these.
TEST_P(mesh_loops, multiply_by_many_long_rows) {
  const int rows = GetParam().starts_with("cuda") ? 140001 : 1001;
  std::vector<int> starts{0};
  std::vector<int> columns;
  std::vector<word> expected(rows);
  for (int i = 0; i < rows; ++i) {
    for (int k = 0; k < i % 23; ++k) expected[i] += code_of(columns.emplace_back((i + k) % rows));
    starts.push_back(static_cast<int>(columns.size()));
  }
  const auto first = rt.adopt(std::as_const(starts));
  const auto column = rt.adopt(std::as_const(columns));
  const auto from = rt.create<word>(rows);
  const auto to = rt.create<word>(rows);
  write_codes(rt, far(), from.write());
  rt.parallel_for(grid_of(2), to.bounds(), first.read(halo(1)), column.read(segments(first)),
                  from.read(via(column, first)), to.overwrite(piece), sum_rows{});
  EXPECT_EQ(values_of(rt, to), expected);
}

struct sum_of_neighbouring_columns {
  PLACID_FUNCTION void operator()(index_t j, view<const word, 2> from, view<word, 2> to) const {
    for (index_t i = 0; i < 3; ++i) to(i, j) = from(i, j - 1) + from(i, j + 1);
  }
};

TEST_P(mesh_loops, take_a_piece_or_halo_along_the_slowest_dimensions) {
  const auto from = rt.create<word>(column_major, 3, 9);
  const auto to = rt.create<word>(column_major, 3, 9);
  write_codes(rt, far(), from.write());
  rt.parallel_for(grid_of(4), box<1>(0, 9), from.read(halo(1).periodic()), to.write(piece),
                  sum_of_neighbouring_columns{});
  const auto sums = rt.acquire(to.read());
  for_each_point(to.bounds(), [&](const auto& at) {
    EXPECT_EQ(sums(at[0], at[1]),
              code_of(at[0], (at[1] + 8) % 9) + code_of(at[0], (at[1] + 1) % 9));
  });
}

using hosted_meshes = as_caller;
INSTANTIATE_TEST_SUITE_P(on, hosted_meshes, linked_machines, name_machine);

TEST_P(hosted_meshes, run_in_memory_that_other_gpus_cannot_address) {
  std::map<void*, device_buffer<std::byte>> given;
  runtime_options options;
  for (int device = 0; device < devices(); ++device) {
    const auto allocate = [&given, device](std::size_t bytes) -> void* {
      device_buffer<std::byte> block(bytes, data_place::device(device));
      void* address = block.data();
      return given.emplace(address, std::move(block)).first->first;
    };
    options.allocators.push_back({data_place::device(device), allocate,
                                  [&given](void* memory, std::size_t) { given.erase(memory); }});
  }
  runtime hosted(options);
  const lattice_mesh mesh(6, true);
  edge_loop loop(hosted, grid_of(4), mesh);
  for (int step = 0; step < 3; ++step) loop.step();
  EXPECT_EQ(values_of(hosted, loop.x), loop.expected());
}

using linked_meshes = on_machine;
INSTANTIATE_TEST_SUITE_P(on, linked_meshes, linked_machines, name_machine);

TEST_P(linked_meshes, take_memory_only_for_the_pages_in_use) {
  constexpr std::size_t part_mib = 8;
  // Each of the two arrays has its part and one page of ghosts, and the rest is small.
  constexpr std::size_t most = (2 * (part_mib + 2) + 1) << 20;
  const lattice_mesh ring = thin_ring(4, words_in(part_mib));
  for (const bool has_budget : {false, true}) {
    edge_loop loop(rt, rt.all_devices(), ring);
    loop.step();
    loop.step();
    for (int device = 0; device < 4; ++device) {
      EXPECT_LE(rt.stats().peak_bytes(data_place::device(device)), most);
      if (!has_budget) rt.set_budget(data_place::device(device), most);
    }
    EXPECT_EQ(values_of(rt, loop.x), loop.expected());
  }
}

TEST_P(linked_meshes, make_a_composite_at_the_offsets) {
  const auto x = rt.create<word>(words_in(16));
  const blocked_at split({0, words_in(2), words_in(2), words_in(12), words_in(16)});
  rt.fill(x.write().at(data_place::composite(split, rt.all_devices())), 1);
  const std::array<std::size_t, 4> mebibytes{2, 0, 10, 4};
  for (int device = 0; device < 4; ++device)
    EXPECT_EQ(rt.stats().bytes_in_use(data_place::device(device)), mebibytes[device] << 20);
}

TEST(mesh_plans, have_one_transfer_of_ghosts_and_one_of_sums_for_each_pair) {
  runtime rt(machine::simulated(4));
  const lattice_mesh mesh(8, true);
  edge_loop loop(rt, rt.all_devices(), mesh);
  loop.step();
  loop.step();
  const plan_query plan(rt, [&] { loop.add_over_edges(); });
  // Edges lead from the first part to all the others, and from the second and third to the last.
  for (int from = 0; from < 4; ++from) {
    for (int to = 0; to < 4; ++to) {
      if (from == to) continue;
      EXPECT_EQ(plan.bytes(data_place::device(from), data_place::device(to)).size(),
                from + to == 3 && from * to != 0 ? 0U : 1U)
          << from << to;
    }
  }
}

}  // namespace
}  // namespace placid::testing::meshes
