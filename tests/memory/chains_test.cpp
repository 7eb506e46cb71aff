// Loops whose data outgrows a device: what they move, where their chains end, and what is refused.
#include <regex>

#include "base/arithmetic.hpp"
#include "support/machines.hpp"
#include "support/plans.hpp"

namespace placid::testing {
namespace {

using detail::kib;
constexpr std::size_t gib = kib * kib * kib;
using plane = logical_data<double, 2>;

struct smooth_rows {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const double, 2> from,
                                  view<double, 2> to) const {
    to(i, j) =
        0.3 * (from(i - 1, j) + from(i, j) + from(i + 1, j)) + 1.0 / static_cast<double>(i + j);
  }
};

struct sum_cells {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const double, 2> cells,
                                  double& sum) const {
    sum += cells(i, j);
  }
};

struct divide_cells {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<double, 2> cells,
                                  view<const double, 0> by) const {
    cells(i, j) /= by();
  }
};

struct add_ends_of_row {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const double, 2> from,
                                  view<double, 2> to) const {
    to(i, j) = from(i, 0) + from(i, from.extent(1) - 1);
  }
};

struct number_rows {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const double, 2> from,
                                  view<double> to) const {
    if (j == 0) to(i) = from(i, j) + static_cast<double>(i);
  }
};

void smooth(runtime& rt, const exec_place_grid& grid, plane& u, plane& v, int steps) {
  for (int step = 0; step < steps; ++step) {
    rt.parallel_for(grid, task_name("smooth"), u.bounds().shrunk(1), u.read(halo({1, 0})),
                    v.overwrite(piece), smooth_rows{});
    std::swap(u, v);
  }
}

plane filled(runtime& rt, index_t rows, index_t columns) {
  plane made = rt.create<double>(rows, columns);
  rt.fill(made.write(), 1.0);
  return made;
}

/// No body runs, and no timer ends a chain. Each array is 8 GiB, of rows that are 8 MiB.
class predicted_chains : public ::testing::Test {
protected:
  void start(int devices, std::size_t budget) {
    rt = runtime(machine::parse("sim:memory=80G,bodies=skip,devices=" + std::to_string(devices)),
                 {.observe = {.profile = true}});
    for (int i = 0; i < devices; ++i) rt.set_budget(data_place::device(i), budget);
    u = large();
    v = large();
  }
  plane large() {
    plane made = rt.create<double>(1024, 1 << 20);
    rt.task(exec_place::host(), made.overwrite(), [](view<double, 2> /*skipped*/) {});
    return made;
  }
  void step(int steps) { smooth(rt, rt.all_devices(), u, v, steps); }

  /// In arrays, from the host to all devices and back.
  std::pair<double, double> traffic() {
    rt.wait();
    const statistics now = rt.stats();
    std::pair<double, double> sums;
    for (int i = 0; i < rt.device_count(); ++i) {
      sums.first +=
          static_cast<double>(now.bytes_copied(data_place::host(), data_place::device(i)));
      sums.second +=
          static_cast<double>(now.bytes_copied(data_place::device(i), data_place::host()));
    }
    return {sums.first / (8 * gib), sums.second / (8 * gib)};
  }
  std::vector<std::string> chains() { return chains_of(rt); }

  runtime rt{machine::host()};
  plane u;
  plane v;
};

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::StartsWith;

TEST_F(predicted_chains, bring_one_array_in_and_two_back_for_many_steps) {
  for (const int devices : {1, 2, 3, 4}) {
    start(devices, 8 * gib / devices);
    step(20);
    EXPECT_THAT(traffic(), Pair(DoubleNear(1, 0.01), DoubleNear(2, 0.01))) << devices;
    EXPECT_THAT(chains(), ElementsAre(StartsWith("1 of 20 loops: a wait")));
    EXPECT_LE(rt.stats().peak_bytes(data_place::device(0)), 8 * gib / devices);
    EXPECT_EQ(rt.stats().tasks(), 22U);
  }
}

TEST_F(predicted_chains, end_where_the_budget_would_make_tiles_too_thin) {
  start(1, 8 * gib);
  step(200);
  EXPECT_THAT(traffic(), Pair(DoubleNear(2, 0.01), DoubleNear(4, 0.01)));
  EXPECT_THAT(chains(), ElementsAre(HasSubstr("the budget"), HasSubstr("a wait")));
  EXPECT_THAT(rt.stats().report(), ::testing::ContainsRegex("tiles +ended by\n +1 .* the budget"));
}

TEST_F(predicted_chains, are_also_made_of_loops_that_each_fit_when_that_saves_traffic) {
  start(1, 20 * gib);
  plane w = large();
  const auto rotate = [&](int steps) {
    for (int i = 0; i < steps; ++i) {
      step(1);
      std::swap(v, w);
    }
  };
  rotate(3);
  const std::pair before = traffic();
  rotate(2);
  EXPECT_THAT(chains(), ElementsAre()) << "so short a chain would lose";
  rotate(30);
  EXPECT_THAT(chains(), ElementsAre(StartsWith("1 of 30 loops")));
  EXPECT_LT(traffic().second - before.second, 7);
}

TEST_F(predicted_chains, are_not_made_of_loops_that_fit_together) {
  start(1, 20 * gib);
  const plane in_the_way = large();
  rt.prefetch(in_the_way.read());
  step(4);
  const std::pair settled = traffic();
  step(30);
  EXPECT_EQ(traffic(), settled);
  EXPECT_THAT(chains(), ElementsAre());
}

TEST_F(predicted_chains, go_on_past_a_reduction_until_its_result_is_needed) {
  start(1, 4 * gib);
  const auto sum = rt.create<double>();
  step(3);
  rt.parallel_for(u.bounds(), u.read(piece), sum.reduce(op::sum), sum_cells{});
  step(3);
  rt.parallel_for(u.bounds(), u.rw(piece), sum.read(), divide_cells{});
  EXPECT_THAT(chains(), ElementsAre(StartsWith("1 of 7 loops: a loop that needs"),
                                    StartsWith("1 of 1 loops: a wait")));
}

TEST_F(predicted_chains, end_at_another_call_and_with_one_of_their_arrays) {
  start(1, 4 * gib);
  step(2);
  (void)rt.create<double>();
  step(2);
  rt.task(exec_place::host(), [] {});
  step(3);
  v = {};
  EXPECT_THAT(chains(), ElementsAre("1 of 4 loops: a call that cannot be tiled",
                                    "1 of 3 loops: the end of one of its arrays"));
}

TEST_F(predicted_chains, go_through_the_rounds_of_a_replay) {
  start(1, 8 * gib);
  const recording two_steps = rt.record([&] { step(2); });
  step(1);
  rt.wait();
  two_steps.replay(50);
  EXPECT_THAT(chains(), ElementsAre(StartsWith("2 of 101 loops: a wait")));
}

TEST_F(predicted_chains, leave_a_chosen_place_to_a_device_where_the_loop_fits) {
  start(2, 4 * gib);
  rt.set_budget(data_place::device(1), 20 * gib);
  rt.parallel_for(exec_place::device_auto(), u.bounds().shrunk(1), u.read(halo({1, 0})),
                  v.overwrite(piece), smooth_rows{});
  EXPECT_THAT(chains(), ElementsAre());
  EXPECT_EQ(rt.stats().tasks_placed(exec_place::device(1)), 1U);
}

class tiled_loops : public on_machine {
protected:
  static constexpr index_t rows = 400;
  static constexpr index_t columns = 128;  // so a row is 1 KiB

  void limit(std::size_t bytes) {
    for (int i = 0; i < devices(); ++i) rt.set_budget(data_place::device(i), bytes);
  }
  std::vector<double> values_of(const plane& field) {
    const auto cells = rt.acquire(field.read());
    return {cells.data(), cells.data() + cells.size()};
  }
};
INSTANTIATE_TEST_SUITE_P(on, tiled_loops, machines_with_devices, name_machine);

TEST_P(tiled_loops, are_refused_with_a_budget_that_would_do_and_nothing_changed) {
  plane u = filled(rt, rows, columns);
  plane v = filled(rt, rows, columns);
  limit(kib);
  std::string message;
  try {
    smooth(rt, rt.all_devices(), u, v, 1);
  } catch (const out_of_memory& refusal) {
    message = refusal.what();
  }
  std::smatch size;
  ASSERT_TRUE(
      std::regex_search(message, size, std::regex(R"("smooth" needs .* \((\d+) bytes\) at)")))
      << message;
  EXPECT_EQ(values_of(v), std::vector(rows * columns, 1.0));
  limit(std::stoul(size[1]) - 1);
  EXPECT_THROW(smooth(rt, rt.all_devices(), u, v, 1), out_of_memory);
  limit(std::stoul(size[1]));
  smooth(rt, rt.all_devices(), u, v, 2);
  const std::vector<double> tiled = values_of(u);
  EXPECT_LE(rt.stats().peak_bytes(data_place::device(0)), std::stoul(size[1]));

  limit(no_budget);
  u = filled(rt, rows, columns);
  v = filled(rt, rows, columns);
  smooth(rt, rt.all_devices(), u, v, 2);
  EXPECT_EQ(values_of(u), tiled);
}

TEST_P(tiled_loops, reduce_to_the_same_bits_wherever_their_chains_end) {
  limit(150 * kib);
  const auto sum_after = [&](int before_wait) {
    plane u = filled(rt, rows, columns);
    plane v = filled(rt, rows, columns);
    smooth(rt, rt.all_devices(), u, v, before_wait);
    rt.wait();
    smooth(rt, rt.all_devices(), u, v, 7 - before_wait);
    const auto sum = rt.create<double>();
    rt.parallel_for(rt.all_devices(), u.bounds(), u.read(piece), sum.reduce(op::sum), sum_cells{});
    return rt.get(sum);
  };
  const double alone = sum_after(7);
  for (const int before_wait : {0, 2, 5}) EXPECT_EQ(sum_after(before_wait), alone);
}

TEST_P(tiled_loops, keep_whole_what_their_partitioner_does_not_divide) {
  limit(64 * kib);
  const plane u = rt.create<double>(column_major, columns, rows);
  const plane v = rt.create<double>(column_major, columns, rows);
  rt.fill(u.write(), 2.0);
  rt.parallel_for(rt.all_devices(), u.bounds(), u.read(piece), v.overwrite(piece),
                  add_ends_of_row{});
  EXPECT_EQ(values_of(v), std::vector(rows * columns, 4.0));
}

TEST_P(tiled_loops, keep_what_each_slice_writes_to_a_whole_array) {
  limit(64 * kib);
  const plane u = filled(rt, rows, columns);
  const auto firsts = rt.create<double>(rows);
  rt.parallel_for(far(), u.bounds(), u.read(piece), firsts.overwrite(), number_rows{});
  const auto found = rt.acquire(firsts.read());
  for (index_t i = 0; i < rows; ++i) ASSERT_EQ(found(i), static_cast<double>(i + 1));
}

TEST_P(tiled_loops, hand_adopted_memory_back_when_its_handle_ends) {
  limit(64 * kib);
  std::vector<double> mine(rows * columns, 1.0);
  plane u = filled(rt, rows, columns);
  plane v = filled(rt, rows, columns);
  smooth(rt, rt.all_devices(), u, v, 4);
  {
    plane lent = rt.adopt(mine.data(), rows, columns);
    v = filled(rt, rows, columns);
    smooth(rt, rt.all_devices(), lent, v, 4);
  }
  EXPECT_EQ(mine, values_of(u));
}

}  // namespace
}  // namespace placid::testing
