// The report, its figures and its warnings, and the variables that ask for them.
#include <thread>

#include "observe/observed.hpp"
#include "observe/tallies.hpp"

namespace placid::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class reports : public observed {
protected:
  void SetUp() override {
    observed::SetUp();
    if (!IsSkipped()) observe({.profile = true});
  }

  run_profile profile() {
    rt.wait();
    return rt.stats().profile();
  }

  void pause(const char* name, int milliseconds, const logical_data<word>& array) {
    rt.task(task_name(name), array.write(), [=](view<word>) {
      std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    });
  }

  const exec_place gpu = exec_place::device(0);
};

TEST_P(reports, add_up_time_by_name_and_follow_the_longest_chain) {
  const auto x = rt.create<word>(8);
  pause("long", 30, x);
  pause("aside", 0, rt.create<word>(8));
  for (int i = 0; i < 3; ++i) pause("short", 2, x);
  const run_profile run = profile();
  const auto named = [&](const char* name) {
    return *std::ranges::find(run.tasks, name, &run_profile::task_time::name);
  };
  ASSERT_EQ(run.tasks.size(), 3);
  EXPECT_EQ(named("short").runs, 3);
  EXPECT_GE(named("short").seconds, 0.006);
  EXPECT_GE(named("long").seconds, 0.030);
  EXPECT_NEAR(run.critical_seconds, named("long").seconds + named("short").seconds, 1e-8);
  EXPECT_EQ(run.critical_path.size(), 2);
  EXPECT_GE(run.busy_seconds[0] + 1e-8, run.critical_seconds);
  EXPECT_LE(run.busy_seconds[0], run.seconds);
  EXPECT_EQ(run.busy_share(gpu), 0);
  EXPECT_THAT(run.warnings, IsEmpty());
  EXPECT_THAT([&] { (void)run.busy_share(exec_place::device(2)); }, throws<usage_error>("dev2"));
}

TEST_P(reports, go_on_past_a_transfer_that_takes_one_cell_to_several_ghosts) {
  const auto x = rt.create<word>(4, 4);
  const auto y = rt.create<word>(1);
  rt.fill(x.write(), 1);
  for (int round = 0; round < 2; ++round) {
    rt.task(task_name("wraps"), exec_place::host(), x.bounds(), x.read(halo(1).periodic()),
            y.write(), [](view<const word, 2>, view<word>) {});
    rt.task(x.rw(), [](view<word, 2>) {});
  }
  const run_profile run = profile();
  const auto found = std::ranges::find(run.tasks, "wraps", &run_profile::task_time::name);
  ASSERT_NE(found, run.tasks.end());
  EXPECT_EQ(found->runs, 2);
}

TEST_P(reports, count_the_same_bytes_as_the_statistics_even_in_replays) {
  const auto u = rt.create<word>(16, 16).named("u");
  write_codes(rt, blocked{}, grid_of(2), u.bounds(), u.write(piece));
  rt.record([&] {
      add(rt, blocked{}, grid_of(2), u.bounds(), u.rw(piece), 1);
      read_halos(rt, grid_of(2), u);
    }).replay(300);
  const run_profile run = profile();
  ASSERT_EQ(run.arrays.size(), 1);
  EXPECT_EQ(run.arrays[0].bytes, rt.stats().bytes_copied());
  EXPECT_EQ(run.arrays[0].copies, 600);
  EXPECT_GT(run.busy_share(gpu), 0);
  EXPECT_THAT(run.warnings, IsEmpty());  // a halo is not a bounce
  const std::string text = rt.stats().report();
  EXPECT_THAT(text, AllOf(HasSubstr("601 tasks in"), HasSubstr("37.5 KiB  dev0 -> dev1"),
                          HasSubstr("Critical path")));
}

TEST_P(reports, do_not_take_a_few_looks_at_a_halo_for_bouncing) {
  const auto u = rt.create<word>(16, 16);
  write_codes(rt, blocked{}, grid_of(2), u.bounds(), u.write(piece));
  for (word step = 1; step <= 30; ++step) {
    add(rt, blocked{}, grid_of(2), u.bounds(), u.rw(piece), 1);
    read_halos(rt, grid_of(2), u);
    if (step % 10 == 0) expect_codes(rt, u.read(), step);
  }
  EXPECT_THAT(profile().warnings, IsEmpty());
}

TEST_P(reports, do_not_take_snapshots_of_a_split_array_for_bouncing) {
  const auto u = rt.create<word>(16, 16);
  for (int step = 0; step < 30; ++step) {
    write_codes(rt, blocked{}, grid_of(2), u.bounds(), u.write(piece));
    EXPECT_EQ(rt.acquire(u.read())(15, 15), code_of(15, 15));
  }
  EXPECT_THAT(profile().warnings, IsEmpty());
}

TEST_P(reports, do_not_list_the_end_of_a_reduction_as_another_loop) {
  const auto sum = rt.create<int>();
  rt.parallel_for(exec_place_grid{exec_place::host(), exec_place::host()}, box<1>(0, 8),
                  sum.reduce(op::sum), [](index_t, int& total) { ++total; });
  std::vector<std::string> names;
  for (const run_profile::task_time& each : profile().tasks) names.push_back(each.name);
  EXPECT_THAT(names, ::testing::UnorderedElementsAre(HasSubstr("unnamed loop 1"),
                                                     HasSubstr("(combining results)")));
}

TEST_P(reports, warn_of_an_array_that_bounces) {
  const auto x = rt.create<word>(128).named("x");
  write_codes(rt, gpu, x.write());
  for (int i = 0; i < 10; ++i) {
    add(rt, exec_place::host(), x.rw(), 1);
    add(rt, gpu, x.rw(), 1);
  }
  EXPECT_THAT(profile().warnings, ElementsAre(HasSubstr("\"x\" bounces between dev0 and host")));
}

TEST_P(reports, warn_of_a_ring_of_places_but_not_of_namesakes_that_each_make_one_trip) {
  const auto x = rt.create<word>(8).named("x");
  write_codes(rt, gpu, x.write());
  for (int i = 0; i < 30; ++i) {
    add(rt, exec_place::device(i % 3 - 1), x.rw(), 1);
    const auto tile = rt.create<word>(8).named("tile");
    write_codes(rt, exec_place::host(), tile.write());
    add(rt, gpu, tile.rw(), 1);
    touch(rt, exec_place::host(), tile.read());
  }
  EXPECT_THAT(profile().warnings,
              ElementsAre(AllOf(HasSubstr("\"x\" bounces between dev0, dev1 and host"),
                                Not(HasSubstr("more like it")))));
}

TEST(simulated_replays, take_the_time_of_their_kernels) {
  runtime rt(machine::simulated(), {.observe = {.profile = true}});
  const auto x = rt.create<int>();
  rt.record([&] {
      rt.single(x.write(),
                [](view<int, 0>) { std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
    }).replay(20);
  rt.wait();
  const run_profile::task_time found = rt.stats().profile().tasks.at(0);
  EXPECT_GT(found.replayed, 10);
  EXPECT_GE(found.seconds, 0.020);
}

TEST_P(reports, warn_of_pageable_copies) {
  std::vector<word> values(words_in(2));
  touch(rt, gpu, rt.adopt(values).named("values").read());
  EXPECT_THAT(profile().warnings, ElementsAre(AllOf(HasSubstr("\"values\" is in pageable memory"),
                                                    HasSubstr("2 MiB"))));
}

TEST_P(reports, warn_of_a_budget_that_makes_data_come_again) {
  const std::array arrays{rt.create<word>(1024), rt.create<word>(1024)};
  for (const auto& each : arrays) write_codes(rt, exec_place::host(), each.write());
  rt.set_budget(data_place::device(0), 8192);
  for (int i = 0; i < 20; ++i) {
    touch(rt, gpu, arrays[i % 2].read());
    rt.wait();
  }
  EXPECT_THAT(profile().warnings,
              ElementsAre(AllOf(HasSubstr("fetched again 9 times"), HasSubstr("1 more like it"))));
}

TEST_P(reports, say_why_a_loop_never_replays) {
  const auto left = rt.create<word>();
  rt.fill(left.write(), word{1000});
  for (int i = 0; i < 200; ++i)
    rt.task(task_name("library call"), gpu, left.rw(), [](stream, view<word, 0>) {});
  EXPECT_THAT(profile().warnings, ElementsAre(AllOf(HasSubstr("\"library call\" ran 200 times"),
                                                    HasSubstr("stream body"))));

  observe({.profile = true});
  const auto x = rt.create<word>(8);
  write_codes(rt, gpu, x.write());
  for (int i = 0; i < 2000; ++i) {
    add(rt, gpu, x.rw(), 1);
    rt.wait();
  }
  EXPECT_THAT(profile().warnings, ElementsAre(HasSubstr("something waits every few tasks")));

  const environment_variable off("PLACID_REPLAY", "off");
  observe({.profile = true});
  const auto y = rt.create<word>(8);
  for (int i = 0; i < 200; ++i) write_codes(rt, gpu, y.write());
  EXPECT_THAT(profile().warnings, ElementsAre(HasSubstr("switched off")));
}

INSTANTIATE_TEST_SUITE_P(on, reports, machines_with_devices, name_machine);

TEST(report_variable, prints_one_screen_at_the_end_however_many_names_there_are) {
  const environment_variable reporting("PLACID_REPORT", " Yes ");
  const environment_variable someone_elses("PLACID_REPORTING", "1");
  ::testing::internal::CaptureStderr();
  {
    runtime rt(machine::host());
    for (int i = 0; i < 5000; ++i) rt.task(task_name("line\n" + std::to_string(i)), [] {});
    rt.wait();
    EXPECT_EQ(rt.stats().profile().tasks.size(), 4097);
  }
  const std::string text = ::testing::internal::GetCapturedStderr();
  EXPECT_THAT(text, AllOf(HasSubstr("5000 tasks"), HasSubstr("  line\\n"),
                          HasSubstr("PLACID_REPORTING is set"),
                          HasSubstr("the nearest is PLACID_REPORT.")));
  EXPECT_LT(std::ranges::count(text, '\n'), 25);
}

TEST(report_variable, is_needed_for_a_profile) {
  const runtime rt(machine::host());
  EXPECT_THAT([&] { (void)rt.stats().profile(); }, throws<usage_error>("PLACID_REPORT"));
}

TEST(variables, that_are_misspelt_or_have_a_wrong_value_are_named) {
  for (const auto& [name, value, expected] :
       {std::tuple("PLACID_TARCE", "run.json", "the nearest is PLACID_TRACE"),
        {"placid_report", "1", "the nearest is PLACID_REPORT"},
        {"PLACD_CHECK", "1", "the nearest is PLACID_CHECK"},
        {"PLACID_TRACE", "1", "takes a file's name"},
        {"PLACID_CHECK", "maybe", "PLACID_CHECK is on or off"},
        {"PLACID_GRAPH_DEPTH", "-1", "a whole number"}}) {
    const environment_variable given(name, value);
    EXPECT_THAT([] { const runtime rt(machine::host()); }, throws<usage_error>(expected));
  }
}

TEST(busy_time, counts_overlaps_once_even_after_it_has_summed_the_early_spans) {
  detail::busy_time busy;
  for (detail::nanoseconds i = 0; i < 100'000; ++i) {
    busy.add(10 * i + 2, 10 * i + 5);
    busy.add(10 * i, 10 * i + 4);
  }
  EXPECT_EQ(busy.total(), 500'000);
  busy.add(0, 2'000'000);
  EXPECT_NEAR(static_cast<double>(busy.total()), 2'000'000, 10);
}

}  // namespace
}  // namespace placid::testing
