// Where the default policy puts tasks. A virtual clock makes each outcome exact.
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

class automatic_places : public ::testing::Test {
protected:
  void start(const std::string& options, const runtime_options& more = {}) {
    rt = runtime(
        machine::parse("sim:memory=8G,bodies=skip,cost.short=1ms,cost.long=10ms," + options), more);
  }

  template <class... Arguments>
  void run_at(const exec_place& where, const char* name, const Arguments&... arguments) {
    rt.task(where, task_name(name), arguments...,
            either{[](auto&&... /*all*/) {}, [](auto&&... /*all*/) {}});
  }

  template <class... Arguments>
  void run(const char* name, const Arguments&... arguments) {
    run_at(exec_place::device_auto(), name, arguments...);
  }

  logical_data<word> written_at(int device, std::size_t mebibytes) {
    auto made = rt.create<word>(words_in(mebibytes));
    rt.fill(made.write().at(data_place::device(device)), 1);
    return made;
  }

  std::size_t placed(int device) { return rt.stats().tasks_placed(exec_place::device(device)); }

  double finish() {
    rt.wait();
    return rt.seconds();
  }

  runtime rt{machine::host()};
};

TEST_F(automatic_places, are_only_for_tasks_that_ask) {
  start("devices=4");
  for (int i = 0; i < 8; ++i) rt.task(task_name("long"), [](stream) {});
  EXPECT_NEAR(finish(), 0.08, 0.001);
  EXPECT_EQ(placed(0), 0U);
}

TEST_F(automatic_places, follow_the_data_and_regions_of_it) {
  start("devices=4");
  const auto x = written_at(2, 64);
  const box<1> half(0, x.size() / 2);
  for (int i = 0; i < 50; ++i) run("short", x.rw());
  EXPECT_EQ(placed(2), 50U);
  rt.fill(x.write(half).at(data_place::device(3)), 2);
  run("short", x.rw(half));
  EXPECT_EQ(placed(3), 1U);
  EXPECT_EQ(rt.stats().bytes_copied(), 0U);
}

TEST_F(automatic_places, spread_work_only_where_the_link_makes_it_pay) {
  for (const bool is_fast : {true, false}) {
    start(is_fast ? "devices=4" : "devices=4,peer_link=100M");
    const auto probe = written_at(0, 64);
    run("short", probe.read());
    for (int device = 1; device < 4; ++device)
      run_at(exec_place::device(device), "short", probe.read());
    const std::vector inputs{written_at(0, 64), written_at(0, 64)};
    rt.wait();
    const std::size_t before = placed(0);
    for (int i = 0; i < 80; ++i) run("short", inputs[i % 2].read());
    EXPECT_THAT(placed(0) - before, is_fast
                                        ? ::testing::AllOf(::testing::Ge(18U), ::testing::Le(24U))
                                        : ::testing::AllOf(::testing::Ge(80U), ::testing::Le(80U)));
  }
}

TEST_F(automatic_places, avoid_a_device_that_is_busy_with_tasks_placed_by_hand) {
  start("devices=2");
  for (int i = 0; i < 20; ++i) run_at(exec_place::device(0), "long");
  for (int i = 0; i < 40; ++i) run("long");
  EXPECT_NEAR(finish(), 0.3, 0.011);
}

TEST_F(automatic_places, learn_in_one_run_that_a_device_is_slow) {
  start("devices=3,speeds=1+0.25+1");
  for (int i = 0; i < 900; ++i) run("short");
  EXPECT_NEAR(finish(), 0.4, 0.01);
  // What was learned of the device applies to the next kind of task from its first.
  const std::size_t before = placed(1);
  for (int i = 0; i < 90; ++i) run("long");
  EXPECT_NEAR(placed(1) - before, 10, 1);
}

TEST_F(automatic_places, deal_tasks_blindly_if_submission_may_not_wait) {
  start("devices=2,speeds=1+0.25", {.learning_seconds = 0});
  for (int i = 0; i < 100; ++i) run("long");
  EXPECT_LT(rt.seconds(), 0.001);
  EXPECT_NEAR(placed(1), 50, 2);
}

TEST_F(automatic_places, tell_tasks_apart_by_name_but_not_by_their_numbers) {
  start("devices=2,cost.step1=1ms,cost.step2=1ms");
  for (int i = 0; i < 16; ++i) run(i < 8 ? "long" : "step 1");
  const double before = finish();
  // Taking turns would give one device all the long ones.
  for (int i = 0; i < 40; ++i) run(i % 2 == 0 ? "long" : "step 2");
  EXPECT_LT(rt.seconds() - before, 0.001) << "there was nothing new to wait for";
  EXPECT_NEAR(finish() - before, 0.11, 0.006);
}

TEST_F(automatic_places, keep_an_urgent_task_with_its_data_since_it_overtakes_the_queue) {
  start("devices=2");
  const auto x = written_at(0, 16);
  for (int i = 0; i < 4; ++i) run("long");
  rt.wait();
  for (int i = 0; i < 10; ++i) run_at(exec_place::device(0), "long");
  const std::size_t before = placed(0);
  run("short", task_priority(1), x.read());
  EXPECT_EQ(placed(0), before + 1);
  run("short", x.read());
  EXPECT_EQ(placed(0), before + 1);
}

TEST_F(automatic_places, prefer_free_memory_to_eviction) {
  start("devices=2");
  for (int i = 0; i < 2; ++i) rt.set_budget(data_place::device(i), 256 << 20);
  const auto filler = written_at(0, 250);
  rt.wait();
  std::vector<logical_data<word>> made;
  for (int i = 0; i < 4; ++i)
    run("short", made.emplace_back(rt.create<word>(words_in(64))).write());
  EXPECT_EQ(placed(1), 4U);
  EXPECT_EQ(rt.stats().evictions(data_place::device(0)), 0U);
}

TEST_F(automatic_places, keep_chains_together_and_balanced_while_tasks_are_held_for_eviction) {
  start("devices=2");
  for (int i = 0; i < 2; ++i) rt.set_budget(data_place::device(i), 256 << 20);
  std::vector<logical_data<word>> arrays;
  for (int i = 0; i < 40; ++i) {
    run("short", arrays.emplace_back(rt.create<word>(words_in(64))).write());
    for (int step = 0; step < 9; ++step) run("short", arrays.back().rw());
  }
  rt.wait();
  EXPECT_GT(rt.stats().evictions(data_place::device(1)), 0U);
  EXPECT_NEAR(placed(0), 200, 20);
  EXPECT_EQ(rt.stats().bytes_copied(data_place::device(0), data_place::device(1)) +
                rt.stats().bytes_copied(data_place::device(1), data_place::device(0)),
            0U);
}

TEST_F(automatic_places, include_the_host_once_it_is_known_to_be_sooner) {
  start("cost.light=5us/1us,cost.heavy=1ms/1s");
  const auto x = written_at(-1, 1);
  for (int i = 0; i < 20; ++i) {
    rt.task(x.rw(), [](view<word>) {});
    run("light", x.rw(box<1>(0, 100)));
    rt.wait();
  }
  EXPECT_GE(placed(-1), 18U);
  const std::size_t before = placed(-1);
  for (int i = 0; i < 1000; ++i) run("heavy");
  EXPECT_EQ(placed(-1), before) << "one try would take as long as all of them";
}

TEST_F(automatic_places, try_the_host_when_that_risks_little) {
  start("cost.serial=12us/2us");
  const logical_token turn = rt.token();
  for (int i = 0; i < 20'000; ++i) {
    run("serial", turn.rw());
    if (i % 100 == 0) rt.wait();
  }
  EXPECT_GT(placed(-1), 10'000U);
}

TEST_F(automatic_places, do_not_try_the_host_just_because_many_devices_have_had_much_work) {
  start("devices=64,cost.heavy=300us");
  for (int i = 0; i < 10'000; ++i) run("heavy");
  EXPECT_EQ(placed(-1), 0U);
  EXPECT_LT(finish(), 0.05);
}

TEST_F(automatic_places, leave_out_a_device_too_small_for_the_box_around_overlapping_accesses) {
  start("devices=2");
  rt.set_budget(data_place::device(0), 256 << 10);
  const auto x = rt.create<word>(512, 512);
  rt.fill(x.write().at(data_place::host()), 1);
  const auto draws_it = rt.create<word>(1024);
  rt.fill(draws_it.write().at(data_place::device(0)), 1);
  rt.task(exec_place::device_auto(), draws_it.rw(), x.read(box<2>({0, 0}, {1, 512})),
          x.rw(box<2>({0, 0}, {512, 1})), [](stream, auto&&... /*all*/) {});
  EXPECT_EQ(placed(1), 1U);
}

TEST_F(automatic_places, stop_waiting_to_learn_on_a_clock_too_far_on_to_show_a_pause) {
  start("devices=2,cost.age=1000s");
  rt.parallel_for(task_name("age"), box<1>(0, index_t{1} << 40), [](index_t) {});
  rt.wait();
  for (int i = 0; i < 20; ++i) run("long");
  EXPECT_EQ(placed(0) + placed(1) + placed(-1), 20U);
}

TEST_F(automatic_places, spread_fills_and_each_round_of_a_recording) {
  start("devices=4");
  std::vector<logical_data<word>> arrays;
  for (int i = 0; i < 8; ++i)
    rt.fill(
        arrays.emplace_back(rt.create<word>(words_in(64))).write().at(data_place::device_auto()),
        1);
  for (int i = 0; i < 4; ++i) EXPECT_EQ(rt.stats().bytes_in_use(data_place::device(i)), 128U << 20);
  const auto round = [&] {
    for (const auto& each : arrays) run("short", each.rw());
  };
  rt.record(round).replay(100);
  EXPECT_NEAR(finish(), 0.2, 0.005);
  EXPECT_EQ(rt.stats().bytes_copied(), 0U);
}

}  // namespace
}  // namespace placid::testing
