// When a loop's indices are read, and which of its iterations wait for ghosts.
#include <numeric>
#include <random>

#include "arrays/array_handle.hpp"
#include "support/machines.hpp"
#include "support/plans.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using ::testing::ElementsAre;

TEST(mesh_plans, run_the_iterations_without_ghosts_while_those_move) {
  runtime rt(machine::simulated(2));
  constexpr index_t each = index_t{1} << 22;
  std::vector<std::int16_t> indices(2 * each, 0);
  std::fill(indices.begin() + each, indices.end(), 7);
  indices[each - 1] = 5;
  indices[each - 2] = 7;
  const auto at = rt.adopt(std::as_const(indices));
  const auto x = rt.create<word>(8);
  const auto step = [&] {
    rt.parallel_for(task_name("write"), rt.all_devices(), x.bounds(), x.write(piece),
                    [](index_t i, view<word> to) { to(i) = 1; });
    rt.parallel_for(task_name("read"), rt.all_devices(), at.bounds(), x.read(via(at)),
                    [](index_t /*i*/, view<const word> /*from*/) {});
  };
  step();
  const plan_query plan(rt, step);
  ASSERT_EQ(plan.transfers().size(), 1U);
  ASSERT_EQ(plan.tasks("read").size(), 3U);
  EXPECT_TRUE(plan.orders(plan.transfers()[0], plan.tasks("read")[0]));
  EXPECT_TRUE(plan.are_independent(plan.transfers()[0], plan.tasks("read")[1]));
}

TEST(mesh_indices, are_read_again_only_when_they_or_the_partition_change) {
  runtime rt(machine::simulated(2));
  const auto at = rt.create<int>(4);
  const auto x = rt.create<word>(8);
  rt.fill(x.write(), 0);
  // A body cannot wait for the indices, so its loop is refused just if they must be read.
  const auto reads_them = [&](index_t cut) {
    bool is_refused = false;
    const auto loop = [&] {
      rt.parallel_for(blocked_at({0, cut, 4}), rt.all_devices(), at.bounds(), x.read(via(at)),
                      [](index_t /*i*/, view<const word> /*from*/) {});
    };
    rt.task(exec_place::host(), [&] {
      try {
        loop();
      } catch (const usage_error& problem) {
        is_refused = std::string_view(problem.what()).ends_with("may not wait for that");
      }
    });
    rt.wait();
    loop();
    return is_refused;
  };
  rt.fill(at.write(), 3);
  EXPECT_THAT((std::array{reads_them(2), reads_them(2), reads_them(1), reads_them(2)}),
              ElementsAre(true, false, true, false));
  rt.fill(at.write(box<1>(3, 4)), 4);
  EXPECT_THAT((std::array{reads_them(2), reads_them(2)}), ElementsAre(true, false));
}

TEST(mesh_indices, that_keep_changing_leave_nothing_to_pile_up) {
  runtime rt(machine::simulated(2));
  constexpr index_t count = 4000;
  const auto at = rt.create<int>(count);
  const auto tally = rt.create<word>(8 * count);
  rt.fill(tally.write(), 0);
  std::mt19937 random(1);
  for (index_t step = 0; step < 60; ++step) {
    std::generate_n(rt.acquire(at.overwrite()).data(), count,
                    [&] { return random() % (8 * count); });
    rt.parallel_for(
        blocked_at({0, count / 2 + step, count}), rt.all_devices(), at.bounds(), at.read(piece),
        tally.accumulate(op::sum, via(at)),
        [](index_t i, view<const int> cell, view<word> sums) { sums.combine(cell(i), 1); });
  }
  rt.wait();
  EXPECT_LT(at.read().array->derived.size(), 25U);
  EXPECT_LT(tally.read().array->state->cells().boxes(), 40U);
  const std::vector<word> sums = values_of(rt, tally);
  EXPECT_EQ(std::reduce(sums.begin(), sums.end()), 60 * count);
}

}  // namespace
}  // namespace placid::testing
