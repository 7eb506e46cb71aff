// Loops over patches and lists of copies: their plans, their replay, and what they refuse.
#include <numeric>

#include "api/runtime_core.hpp"
#include "engine/session.hpp"
#include "support/caller.hpp"
#include "support/machines.hpp"
#include "support/plans.hpp"

namespace placid::testing::patch_rings {
namespace {

using ::testing::ElementsAre;
using arrays = std::vector<logical_data<int>>;

/// Patches of four cells around a ring, each with a ghost on its left.
struct ring {
  ring(runtime& owner, std::size_t count) : rt(owner) {
    std::vector<box_copy<1>> copies;
    for (std::size_t patch = 0; patch < count; ++patch) {
      const auto first = static_cast<index_t>(4 * patch);
      const auto last_before = static_cast<index_t>((4 * (patch + count) - 1) % (4 * count));
      boxes.emplace_back(first, first + 4);
      u.push_back(rt.create<int>(box<1>(first - 1, first + 4)).named("u"));
      v.push_back(rt.create<int>(box<1>(first - 1, first + 4)).named("v"));
      copies.push_back(
          {(patch + count - 1) % count, {last_before, last_before + 1}, patch, {first - 1, first}});
    }
    ghosts.emplace(copies);
    rt.parallel_for(grid, boxes, writes(u),
                    [](index_t, index_t i, view<int> to) { to(i) = i == 0; });
  }

  static std::vector<data_access<int>> writes(const arrays& field) {
    std::vector<data_access<int>> all;
    for (const auto& each : field) all.push_back(each.overwrite(piece));
    return all;
  }

  /// Moves every value one cell to the right, and adds to it.
  void step(int added = 0) {
    std::vector<data_access<const int>> reads;
    for (const auto& each : u) reads.push_back(each.read(halo(1)));
    rt.copy(grid, *ghosts, u);
    rt.parallel_for(grid, boxes, reads, writes(v),
                    [added](index_t, index_t i, view<const int> from, view<int> to) {
                      to(i) = from(i - 1) + added;
                    });
    std::swap(u, v);
  }

  int at(index_t i) { return rt.acquire(u[i / 4].read(box<1>(i, i + 1)))(i); }

  runtime& rt;
  exec_place_grid grid = rt.all_devices();
  std::vector<box<1>> boxes;
  arrays u;
  arrays v;
  std::optional<copy_list<1>> ghosts;
};

TEST(patches, take_one_task_for_each_place_and_move_only_the_ghosts_between_places) {
  runtime rt(machine::simulated(4));
  ring cells(rt, 64);
  cells.step();
  cells.step();
  const plan_query plan(rt, [&] { cells.step(); });
  EXPECT_EQ(plan.tasks("list of copies").size(), 4U);
  EXPECT_EQ(plan.tasks().size(), 8U);
  EXPECT_EQ(plan.transfers().size(), 4U);
  EXPECT_THAT(plan.bytes(data_place::device(3), data_place::device(0)), ElementsAre(sizeof(int)));
  EXPECT_EQ(cells.at(3), 1);
}

TEST(patches, run_from_a_cached_plan_with_each_steps_own_captures) {
  for (const char* where : {"host", "sim:devices=4"}) {
    runtime rt(machine::parse(where));
    ignore_pauses(rt);
    ring cells(rt, 64);
    for (int step = 0; step < 100; ++step) cells.step(step);
    EXPECT_GE(cached_runs(rt), 10U) << where;
    EXPECT_EQ(cells.at(100), 4951);
    EXPECT_EQ(cells.at(99), 4950);
  }
}

TEST(patches, are_cached_even_if_each_step_ends_in_a_wait) {
  runtime rt(machine::host());
  ignore_pauses(rt);
  ring cells(rt, 64);
  for (int step = 0; step < 20; ++step) {
    cells.step();
    rt.wait();
  }
  EXPECT_GE(cached_runs(rt), 10U);
  EXPECT_EQ(cells.at(20), 1);
}

TEST(patches, in_a_recording_are_planned_only_for_its_first_rounds) {
  machine where = machine::simulated(1);
  where.node.replays_as_gpus = true;
  runtime rt(where);
  ring cells(rt, 128);
  const auto two_steps = [&] {
    cells.step();
    cells.step();
  };
  rt.record(two_steps).replay(50);
  EXPECT_EQ(cells.at(100), 1);
  constexpr std::size_t tasks_in_round = 4;
  EXPECT_GE(detail::session(detail::runtime_core::of(rt))->unplanned_tasks, 45 * tasks_in_round);
}

TEST(patches, do_not_take_one_list_for_another_with_the_same_cells) {
  runtime rt(machine::simulated(1));
  ignore_pauses(rt);
  std::vector<int> digits{1, 2};
  const arrays from{rt.adopt(digits)};
  const arrays to{rt.create<int>(2)};
  const auto total = rt.create<index_t>();
  rt.fill(total.write(), 0);
  const std::array lists{copy_list<1>({{0, {0, 1}, 0, {0, 1}}, {0, {1, 2}, 0, {1, 2}}}),
                         copy_list<1>({{0, {0, 1}, 0, {1, 2}}, {0, {1, 2}, 0, {0, 1}}})};
  index_t expected = 0;
  for (int step = 0; step < 600; ++step) {
    const int which = step % 7 == 0 || step % 11 == 0 ? 1 : 0;
    rt.copy(lists[which], from, to);
    rt.single(to[0].read(), total.rw(), [step](view<const int> cells, view<index_t, 0> sum) {
      sum() += index_t{step} * cells(0);
    });
    expected += index_t{step} * (1 + which);
  }
  EXPECT_EQ(rt.get(total), expected);
}

TEST(patches, may_be_none_or_empty_and_may_lie_on_a_grid_of_any_rank) {
  runtime rt(machine::simulated(4));
  const auto count = rt.create<index_t>();
  const auto add_one = [](index_t /*patch*/, index_t /*i*/, index_t& sum) { ++sum; };
  rt.parallel_for(rt.all_devices(), std::vector<box<1>>{}, count.reduce(op::sum), add_one);
  EXPECT_EQ(rt.get(count), 0);
  rt.parallel_for(rt.all_devices().reshape(2, 2), std::vector<box<1>>{{0, 0}, {5, 9000}, {3, 4}},
                  count.reduce(op::sum), add_one);
  EXPECT_EQ(rt.get(count), 8996);
  rt.parallel_for(blocked{}, rt.all_devices(), std::vector<box<1>>{{5, 9000}},
                  count.reduce(op::sum), add_one);
  EXPECT_EQ(rt.get(count), 8995);
  rt.copy(copy_list<1>({}), arrays{});
}

TEST(patches, accumulate_into_one_array_from_several_places) {
  runtime rt(machine::simulated(2));
  const auto sums = rt.create<int>(6);
  rt.fill(sums.write(), 0);
  rt.parallel_for(rt.all_devices(), std::vector<box<1>>{{0, 2}, {2, 4}},
                  sums.accumulate(op::sum, halo(1)),
                  [](index_t /*patch*/, index_t i, view<int> to) {
                    to.combine(i, 1);
                    to.combine(i + 1, 10);
                  });
  EXPECT_THAT(values_of(rt, sums), ElementsAre(1, 11, 11, 11, 10, 0));
}

TEST(patches, of_one_array_each_get_their_own_view_and_take_only_its_memory) {
  runtime rt(machine::simulated(1));
  const auto x = rt.create<index_t>(4000, 4000);
  const auto scale = rt.create<index_t>();
  rt.fill(scale.write(), 10);
  const std::vector<box<2>> corners{{{0, 0}, {4, 3}}, {{3990, 3995}, {4000, 4000}}};
  rt.parallel_for(corners, rt.token().write(), scale.read(), scratch<int>(1),
                  x.overwrite(piece).packed(),
                  [](index_t, index_t i, index_t j, view<const index_t, 0> by, view<int>,
                     view<index_t, 2> to) { to(i, j) = by() * to.extent(0) + to.stride(0); });
  EXPECT_EQ(rt.acquire(x.read(corners[0]))(3, 2), 43);
  EXPECT_EQ(rt.acquire(x.read(corners[1]))(3990, 3999), 105);
  EXPECT_LT(rt.stats().peak_bytes(data_place::device(0)), 4096U);
}

TEST(patches, have_their_indices_checked) {
  runtime rt(machine::simulated(2), {.observe = {.check = true}});
  ring cells(rt, 8);
  cells.step();
  EXPECT_EQ(cells.at(1), 1);
  rt.parallel_for(cells.grid, cells.boxes, ring::writes(cells.v),
                  [](index_t patch, index_t i, view<int> to) { to(patch == 5 ? i - 1 : i) = 0; });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("index (19) of \"u\""));
}

TEST(patches, spoil_only_the_targets_of_the_place_that_reads_a_spoiled_cell) {
  runtime rt(machine::simulated(2));
  ring cells(rt, 4);
  rt.task(cells.u[2].write(box<1>(9, 10)), [](view<int>) { throw std::runtime_error("lost"); });
  cells.step();
  EXPECT_EQ(cells.at(1), 1);
  EXPECT_THAT([&] { cells.at(8); }, throws<task_error>("lost"));
}

TEST(patches, refuse_what_they_cannot_do_and_change_nothing) {
  runtime rt(machine::simulated(2));
  ring cells(rt, 4);
  const auto x = rt.create<int>(10).named("x");
  rt.fill(x.write(), 0);
  const auto loop = [&](const auto&... arguments) {
    return [=, &rt] { rt.parallel_for(arguments..., [](index_t, index_t, view<const int>) {}); };
  };
  const std::vector<box<1>> two{{0, 4}, {8, 12}};
  EXPECT_THAT(loop(cells.boxes, std::vector{x.read()}),
              throws<usage_error>("4 patches", "list of 1"));
  EXPECT_THAT(loop(two, x.read(piece)), throws<usage_error>("\"x\"", "patch 1", "passes its edge"));
  EXPECT_THAT(loop(two, x.read(halo(1).periodic())), throws<usage_error>("patches do not take"));
  EXPECT_THAT(loop(two, std::vector{x.read(), x.read(box<1>(9, 11))}),
              throws<usage_error>("[9,11)"));
  EXPECT_THAT(loop(two, std::vector{x.read(), cells.v[0].read()}),
              throws<usage_error>("never written"));
  EXPECT_THAT(loop(two, std::vector{x.read(), logical_data<int>().read()}),
              throws<usage_error>("empty handle"));
  EXPECT_THAT(loop(blocked_at({0, 1, 5}), cells.grid, two, x.read()),
              throws<usage_error>("number of patches, 2"));
  EXPECT_THAT(loop(cyclic{}, cells.grid, two, x.read()), throws<usage_error>("blocked_at"));
  EXPECT_THAT(loop(std::vector<box<1>>{{0, index_t{1} << 31}}, x.read()),
              throws<usage_error>("has over"));
  EXPECT_THAT(
      [&] {
        rt.parallel_for(std::vector<box<1>>{{0, 4}, {3, 6}}, x.write(piece),
                        [](index_t, index_t, view<int>) {});
      },
      throws<usage_error>("[3,4)", "two patches, 0 and 1"));
  cells.step();
  EXPECT_EQ(cells.at(1), 1);
}

TEST(lists_of_copies, refuse_what_would_be_a_race_or_out_of_bounds) {
  runtime rt(machine::simulated(2));
  std::vector<int> values(10);
  std::iota(values.begin(), values.end(), 0);
  const auto x = rt.adopt(values).named("x");
  const auto copy = [&](const std::vector<box_copy<1>>& copies, const arrays& given) {
    return [=, &rt] { rt.copy(rt.all_devices(), copy_list<1>(copies), given); };
  };
  EXPECT_THAT(copy({{0, {0, 2}, 0, {4, 7}}}, {x}), throws<usage_error>("copy 0", "two shapes"));
  EXPECT_THAT(copy({{0, {2, 0}, 0, {6, 4}}}, {x}), throws<usage_error>("ends before"));
  EXPECT_THAT(copy({{0, {0, 1}, ~std::size_t{0}, {4, 5}}}, {x}),
              throws<usage_error>("is past the"));
  EXPECT_THAT(copy({{0, {0, 2}, 0, {4, 6}}, {0, {0, 2}, 0, {5, 7}}}, {x}),
              throws<usage_error>("two copies", "[5,6) of array 0"));
  EXPECT_THAT(copy({{0, {0, 2}, 0, {1, 3}}}, {x}),
              throws<usage_error>("[1,2) of \"x\"", "also reads"));
  EXPECT_THAT(copy({{0, {0, 2}, 1, {1, 3}}}, {x, x}),
              throws<usage_error>("[1,2) of \"x\"", "also reads"));
  EXPECT_THAT(copy({{0, {0, 2}, 0, {9, 11}}}, {x}), throws<usage_error>("[9,11)", "pass its edge"));
  EXPECT_THAT(copy({{3, {0, 2}, 0, {4, 6}}}, {x}), throws<usage_error>("source 3", "only 1"));
  EXPECT_THAT(copy({{0, {0, 2}, 0, {4, 6}}}, {{}}), throws<usage_error>("empty handle"));
  copy({{0, {0, 2}, 1, {8, 10}}, {1, {2, 4}, 0, {5, 7}}}, {x, x})();
  rt.wait();
  EXPECT_THAT(values, ElementsAre(0, 1, 2, 3, 4, 2, 3, 7, 0, 1));
}

}  // namespace
}  // namespace placid::testing::patch_rings
