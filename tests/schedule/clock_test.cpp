// The virtual clock gives the times that its model implies, and skipped bodies touch nothing.
#include <sys/resource.h>

#include <atomic>

#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

constexpr index_t gib_of_words = words_in(1024);

/// Submitting is free, so that times are sums of stated costs.
runtime predicting(const std::string& options, const runtime_options& more = {}) {
  return runtime(
      machine::parse("sim:memory=80G,bodies=skip,launch=0,cost.a=1s,cost.b=2s," + options), more);
}

template <class... Accesses>
void cost(runtime& rt, int device, const char* name, const Accesses&... accesses) {
  rt.task(exec_place::device(device), task_name(name), accesses...,
          either{[](auto&&... /*all*/) {}, [](auto&&... /*all*/) {}});
}

double seconds_after_wait(runtime& rt) {
  rt.wait();
  return rt.seconds();
}

TEST(virtual_time, adds_up_on_one_device_and_overlaps_on_two) {
  runtime rt = predicting("devices=2,speeds=1+0.5");
  cost(rt, 0, "a");
  cost(rt, 0, "b");
  cost(rt, 1, "a");
  EXPECT_EQ(rt.seconds(), 0) << "submission does not wait";
  EXPECT_DOUBLE_EQ(seconds_after_wait(rt), 3);
  const logical_token turn = rt.token();
  cost(rt, 0, "a", turn.rw());
  cost(rt, 1, "B", turn.rw());
  EXPECT_DOUBLE_EQ(seconds_after_wait(rt), 3 + 1 + 4);
  EXPECT_EQ(rt.stats().tasks_without_cost(), 0U);
}

TEST(virtual_time, lets_an_urgent_task_overtake_and_get_wait_for_it_alone) {
  runtime rt = predicting("host_link=1T");
  const auto x = rt.create<word>();
  for (int i = 0; i < 8; ++i) cost(rt, 0, "a");
  cost(rt, 0, "b", task_priority(1), x.write());
  rt.get(x);
  EXPECT_NEAR(rt.seconds(), 1 + 2, 1e-4);
  EXPECT_DOUBLE_EQ(seconds_after_wait(rt), 10);
}

TEST(virtual_time, gives_each_link_its_speed_beside_kernels) {
  for (const bool peers : {true, false}) {
    runtime rt = predicting(std::string("devices=3,host_link=1G,peer_link=4GiB/s,peers=") +
                            (peers ? "all" : "none"));
    const auto x = rt.create<word>(gib_of_words);
    cost(rt, 0, "a", x.write());
    cost(rt, 1, "a", x.read());
    cost(rt, 2, "a", x.read());
    cost(rt, 2, "a");
    // Peers' copies share their source's link. Without links, one download feeds two uploads.
    EXPECT_NEAR(seconds_after_wait(rt), peers ? 1 + 0.5 + 1 : 1 + 2 + 1, 1e-4);
    EXPECT_EQ(rt.stats().bytes_copied(), std::size_t{peers ? 2U : 3U} << 30);
  }
}

TEST(virtual_time, shares_the_hosts_threads_among_host_tasks) {
  runtime rt = predicting("cost.c=1ms/3s", {.host_threads = 2});
  for (int i = 0; i < 6; ++i) rt.task(task_name("a"), [] {});
  EXPECT_DOUBLE_EQ(seconds_after_wait(rt), 3);
  cost(rt, -1, "c");
  EXPECT_DOUBLE_EQ(seconds_after_wait(rt), 3 + 3);
  cost(rt, -1, "a");
  EXPECT_DOUBLE_EQ(seconds_after_wait(rt), 3 + 3 + 1000);
}

TEST(virtual_time, charges_a_loop_for_each_iteration_and_other_work_for_its_bytes) {
  runtime rt = predicting("devices=4,memory_speed=1G,cost.sum=1ms");
  const auto total = rt.create<double>();
  rt.parallel_for(rt.all_devices(), task_name("sum"), box<1>(0, 40'000), total.reduce(op::sum),
                  [](index_t, double& sum) { sum += 1; });
  EXPECT_NEAR(seconds_after_wait(rt), 10, 0.1);
  const double before = rt.seconds();
  const std::size_t unstated = rt.stats().tasks_without_cost();
  cost(rt, 0, "misspelt", rt.create<word>(gib_of_words).write());
  EXPECT_NEAR(seconds_after_wait(rt) - before, 1, 1e-4);
  EXPECT_EQ(rt.stats().tasks_without_cost(), unstated + 1);
}

TEST(virtual_time, passes_while_submitting_and_while_the_backlog_is_full) {
  runtime rt(machine::parse("sim:bodies=skip,launch=1ms,cost.a=1s"), {.backlog = 4});
  for (int i = 0; i < 4; ++i) cost(rt, 0, "a");
  EXPECT_DOUBLE_EQ(rt.seconds(), 0.004);
  for (int i = 0; i < 6; ++i) cost(rt, 0, "a");
  EXPECT_NEAR(rt.seconds(), 6, 0.01);
}

TEST(virtual_time, counts_every_round_of_a_recording) {
  runtime rt = predicting("", {.backlog = 64});
  const logical_token turn = rt.token();
  rt.record([&] { cost(rt, 0, "a", turn.rw()); }).replay(1000);
  rt.record([&] { rt.task(task_name("b"), turn.rw(), [] {}); }).replay(1000);
  EXPECT_DOUBLE_EQ(seconds_after_wait(rt), 3000);
}

TEST(virtual_time, of_a_sweep_over_budget_is_that_of_its_link_and_repeats_exactly) {
  const auto sweep = [] {
    runtime rt = predicting("host_link=1G,cost.c=1ms");
    rt.set_budget(data_place::device(0), std::size_t{8} << 30);
    const auto x = rt.create<word>(12 * gib_of_words);
    for (int pass = 0; pass < 4; ++pass) {
      for_each_window(x, gib_of_words / 4, [&](const box<1>& cells) {
        cost(rt, 0, "c", pass == 0 ? x.write(cells) : x.rw(cells));
      });
    }
    const double seconds = seconds_after_wait(rt);
    const double down = static_cast<double>(
        rt.stats().bytes_copied(data_place::device(0), data_place::host()) >> 20);
    EXPECT_GE(seconds, down / 1024);
    EXPECT_LE(seconds, 1.3 * down / 1024);
    EXPECT_GE(down / 1024, 16);
    return seconds;
  };
  EXPECT_EQ(sweep(), sweep());
}

TEST(virtual_time, is_the_same_whether_or_not_bodies_run) {
  std::vector<std::pair<double, std::size_t>> results;
  for (const std::string bodies : {"run", "skip"}) {
    runtime rt(machine::parse("sim:devices=3,bodies=" + bodies));
    const auto x = rt.create<word>(90, 50);
    write_codes(rt, blocked{}, rt.all_devices(), x.bounds(), x.write(piece));
    for (int i = 0; i < 20; ++i)
      add(rt, blocked{i % 2}, rt.all_devices(), x.bounds(), x.rw(piece), 1);
    expect_codes(rt, x.read(), 20);
    const double seconds = seconds_after_wait(rt);
    results.emplace_back(seconds, rt.stats().bytes_copied());
  }
  EXPECT_NEAR(results[0].first, results[1].first, results[1].first / 20);
  EXPECT_EQ(results[0].second, results[1].second);
}

TEST(skipped_bodies, are_destroyed_unrun_and_leave_adopted_memory_alone) {
  std::vector<word> own(100, 7);
  const auto witness = std::make_shared<std::atomic<int>>(0);
  {
    runtime rt = predicting("devices=2");
    const auto x = rt.adopt(own);
    rt.task(x.rw(), [witness](view<word>) { ++*witness; });
    rt.task(exec_place::device(1), x.rw(), [witness](stream, view<word>) { ++*witness; });
    rt.fill(x.write(), 1);
    const auto flag = rt.create<int>();
    rt.fill(flag.write(), 1);
    EXPECT_EQ(rt.get(flag), 0);
    EXPECT_THAT([&] { rt.repeat_while(flag, [] {}); }, throws<usage_error>("skips bodies"));
    EXPECT_THROW((void)rt.acquire(rt.create<int>().read()), usage_error) << "checks still apply";
  }
  EXPECT_EQ(*witness, 0);
  EXPECT_EQ(witness.use_count(), 1);
  EXPECT_THAT(own, ::testing::Each(7U));
}

TEST(skipped_bodies, let_64_devices_hold_a_terabyte_in_little_memory) {
  const auto peak_kib = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
#if defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "ThreadSanitizer leaves a program too few addresses";
#endif
  const auto before = peak_kib();
  runtime rt = predicting("devices=64");
  std::vector<logical_data<word>> arrays;
  for (int i = 0; i < 64; ++i)
    cost(rt, i, "a", arrays.emplace_back(rt.create<word>(16 * gib_of_words)).write());
  cost(rt, -1, "c", arrays[0].read().at(data_place::managed()), arrays[1].read());
  rt.wait();
  EXPECT_EQ(rt.stats().bytes_in_use(data_place::device(63)), std::size_t{16} << 30);
  EXPECT_LT(peak_kib() - before, 256 << 10);
}

TEST(clock_settings, are_read_as_people_type_them) {
  machine expected = machine::simulated(2);
  expected.clock = {.skips_bodies = true,
                    .speeds = {1, 0.5},
                    .host_link = 1 << 30,
                    .launch_seconds = 0.25,
                    .costs = {{"myname", 2, 0.5}}};
  EXPECT_EQ(machine::parse("SIM: bodies = Skip, speeds = 1 + .5, devices=2, host_link=1 GB/s, "
                           "launch=250 ms, cost.My Name = 2s / 500ms"),
            expected);
  EXPECT_EQ(machine::parse("sim:clock").clock, virtual_clock{});
  EXPECT_EQ(machine::parse("sim:launch=4\u00b5s").clock, virtual_clock{});
  EXPECT_FALSE(machine::parse("sim").clock);
}

TEST(clock_settings, that_make_no_sense_are_named) {
  for (const auto& bad : {std::pair{"sim:speeds=1+2", "2 speeds, but devices is 1"},
                          {"sim:speeds=0", "speed must be from"},
                          {"sim:speeds=nan", "speed must be from"},
                          {"sim:speeds=fast", "\"fast\""},
                          {"sim:launch=4", "such as 330us"},
                          {"sim:cost.a=-1s", "the cost of \"a\""},
                          {"sim:cost.=1s", "needs the name"},
                          {"sim:bodies=no", "run or skip"},
                          {"sim:clock=off", "leave it out"},
                          {"sim:peer_link=5", "peer_link"},
                          {"cuda:clock=on", "unknown option \"clock\""}}) {
    EXPECT_THAT([&] { machine::parse(bad.first); }, throws<usage_error>(bad.second));
  }
  machine real = machine::host();
  real.clock.emplace();
  EXPECT_THAT([&] { const runtime rt(real); }, throws<usage_error>("only a simulated machine"));
}

}  // namespace
}  // namespace placid::testing
