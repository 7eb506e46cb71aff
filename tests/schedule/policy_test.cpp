// What a policy is offered and may answer, and what real timings teach, on every kind of machine.
#include <algorithm>
#include <thread>

#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using options_span = std::span<const placement_option>;
const exec_place automatic = exec_place::device_auto();

class scripted_policy : public placement_policy {
public:
  exec_place choose(const task_to_place& task, options_span options) override {
    name = task.name;
    bytes = task.bytes;
    offered.assign(options.begin(), options.end());
    return answer ? answer(options) : earliest_finish().choose(task, options);
  }

  [[nodiscard]] std::string places() const {
    std::string text;
    for (const placement_option& each : offered) text += each.place.to_string() + ' ';
    return text;
  }

  std::function<exec_place(options_span)> answer;
  std::string name;
  std::size_t bytes = 0;
  std::vector<placement_option> offered;
};

class policies : public on_machine {
protected:
  void SetUp() override {
    on_machine::SetUp();
    if (!IsSkipped()) rt = runtime(machine::parse(GetParam()), {.placement = policy});
  }

  template <class... Accesses>
  void either_task(const Accesses&... accesses) {
    rt.task(automatic, task_name("pick me"), accesses...,
            either{[](auto&&... /*all*/) {}, [](auto&&... /*all*/) {}});
  }

  std::shared_ptr<scripted_policy> policy = std::make_shared<scripted_policy>();
};
INSTANTIATE_TEST_SUITE_P(on, policies, machines_with_devices, name_machine);

TEST_P(policies, are_offered_the_places_that_the_body_has_a_form_for) {
  const auto x = rt.create<word>(1000);
  write_codes(rt, exec_place::device(1), x.write());
  either_task(x.read());
  EXPECT_EQ(policy->places(), "dev0 dev1 host ");
  EXPECT_EQ(policy->name, "pick me");
  EXPECT_EQ(policy->bytes, 8000U);
  EXPECT_EQ(policy->offered[0].bytes_to_copy, 8000U);
  EXPECT_EQ(policy->offered[1].bytes_to_copy, 0U);
  add(rt, automatic, x.rw(), 1);
  EXPECT_EQ(policy->places(), "dev0 dev1 ") << "a loop rounds differently on the host";
  rt.task(automatic, x.read(), [](view<const word>) {});
  EXPECT_EQ(policy->places(), "host ");
  either_task(x.read().at(data_place::device(1)));
  EXPECT_EQ(policy->places(), "dev0 dev1 ");
}

TEST_P(policies, decide_and_may_look_at_the_runtime) {
  policy->answer = [this](options_span options) { return options[rt.stats().tasks() % 2].place; };
  const auto x = rt.create<word>(1000);
  write_codes(rt, automatic, x.write());
  for (int i = 0; i < 5; ++i) add(rt, automatic, x.rw(), 1);
  EXPECT_EQ(rt.stats().tasks_placed(exec_place::device(1)), 3U);
  EXPECT_EQ(rt.stats().bytes_copied(), 5 * 8000U);
  expect_codes(rt, x.read(), 5);
  rt.wait();
}

TEST_P(policies, that_throw_or_name_another_place_change_nothing) {
  const auto x = rt.create<word>(10);
  const auto submit = [&] { either_task(x.write()); };
  policy->answer = [](options_span) -> exec_place { throw std::runtime_error("no idea"); };
  EXPECT_THAT(submit, throws<usage_error>("task \"pick me\"", "policy threw: no idea"));
  policy->answer = [](options_span) -> exec_place { throw 1; };  // NOLINT(*-exception-baseclass)
  EXPECT_THAT(submit, throws<usage_error>("task \"pick me\"", "policy threw"));
  for (const exec_place& wrong : {exec_place::device(7), automatic, exec_place(rt.all_devices())}) {
    policy->answer = [=](options_span) { return wrong; };
    EXPECT_THAT(submit,
                throws<usage_error>("task \"pick me\"", wrong.to_string(), "dev0, dev1, host"));
  }
  EXPECT_THAT([&] { rt.fill(x.write().at(data_place::device_auto()), 1); },
              throws<usage_error>("fill cannot be placed"));
  EXPECT_EQ(rt.stats().tasks(), 0U);
  EXPECT_THAT([&] { values_of(rt, x); }, throws<usage_error>("never written"));
}

TEST_P(policies, are_not_offered_a_device_whose_budget_is_too_small) {
  const auto x = rt.create<word>(1000).named("x");
  write_codes(rt, exec_place::device(0), x.write());
  const recording later = rt.record([&] { add(rt, automatic, x.rw(), 1); });
  rt.set_budget(data_place::device(0), 4000);
  add(rt, automatic, x.rw(), 1);
  EXPECT_EQ(policy->places(), "dev1 ");
  later.replay(2);
  rt.set_budget(data_place::device(1), 6000);
  EXPECT_THAT([&] { add(rt, automatic, x.rw(), 1); },
              throws<out_of_memory>("\"x\"", "at dev1", "6000"));
  EXPECT_THROW(later.replay(), out_of_memory);
  either_task(x.read());
  EXPECT_EQ(policy->places(), "host ");
  expect_codes(rt, x.read(), 3);
  rt.wait();
}

TEST_P(policies, see_how_long_a_task_has_been_found_to_take) {
  const auto from = rt.create<word>(10);
  const auto to = rt.create<word>(10);
  write_codes(rt, exec_place::device(0), from.write());
  slow_increment(rt, automatic, from.read(), to.write());
  EXPECT_LT(policy->offered[0].run_seconds, 1e-4) << "a guess";
  for (int i = 0; i < 12; ++i) {
    rt.wait();
    slow_increment(rt, automatic, from.read(), to.write());
  }
  EXPECT_GT(policy->offered[0].run_seconds, 1e-3) << "it pauses for milliseconds";
}

TEST_P(policies, are_released_with_the_runtime_even_if_they_hold_its_data) {
  policy->answer = [x = rt.create<word>(1)](options_span options) { return options[0].place; };
  const std::weak_ptr<scripted_policy> watched = std::exchange(policy, nullptr);
  rt = runtime(machine::host());
  EXPECT_TRUE(watched.expired());
}

using automatic_calls = on_machine;
INSTANTIATE_TEST_SUITE_P(on, automatic_calls, all_machines, name_machine);

TEST_P(automatic_calls, go_to_the_one_device_that_has_room) {
  for (int i = 0; i + 1 < devices(); ++i) rt.set_budget(data_place::device(i), 1000);
  const auto x = rt.create<word>(1000);
  rt.fill(x.write().at(data_place::device_auto()), 0);
  write_codes(rt, automatic, x.write());
  rt.migrate(x, data_place::device_auto());
  EXPECT_EQ(rt.stats().tasks_placed(far()), 3U);
  EXPECT_EQ(values_of(rt, x).back(), code_of(999));
}

TEST_P(automatic_calls, get_the_errors_that_a_named_place_would) {
  const auto x = rt.create<word>(10).named("x");
  EXPECT_THAT([&] { add(rt, automatic, x.rw(), 1); }, throws<usage_error>("never written"));
  EXPECT_THAT([&] { touch(rt, automatic, x.read(box<1>(5, 20))); }, throws<usage_error>("bounds"));
  runtime other(machine::host());
  EXPECT_THAT([&] { write_codes(rt, automatic, other.create<word>(1).write()); },
              throws<usage_error>("another runtime"));
  EXPECT_THAT([&] { rt.task(automatic, scratch<word>(-1), [](view<word>) {}); },
              throws<usage_error>("scratch"));
  EXPECT_EQ(rt.stats().tasks_placed(far()), 0U);
}

TEST_P(automatic_calls, do_not_wait_for_ever_behind_a_blocked_task) {
  const gate blocked_until;
  const auto x = rt.create<word>(10);
  write_codes(rt, exec_place::host(), x.write());
  rt.task(x.rw(), [=](view<word>) { blocked_until.pass(); });
  for (int i = 0; i < 300; ++i) add(rt, automatic, x.rw(), 1);
  blocked_until.open();
  expect_codes(rt, x.read(), 300);
  rt.wait();
}

TEST_P(automatic_calls, come_from_many_threads_and_from_bodies) {
  std::vector<logical_data<word>> arrays(4);
  std::vector<std::jthread> threads;
  for (auto& each : arrays) {
    write_codes(rt, automatic, (each = rt.create<word>(100)).write());
    threads.emplace_back([this, each] {
      for (int i = 0; i < 200; ++i) add(rt, automatic, each.rw(), 1);
      rt.task([this, each] {
        for (int i = 0; i < 50; ++i) add(rt, automatic, each.rw(), 1);
      });
    });
  }
  threads.clear();
  rt.wait();
  for (const auto& each : arrays) expect_codes(rt, each.read(), 250);
  rt.wait();
}

TEST(a_policy, that_reads_statistics_is_not_entered_again_by_a_task_held_for_eviction) {
  const auto policy = std::make_shared<scripted_policy>();
  runtime rt(machine::simulated(2), {.placement = policy});
  int depth = 0;
  int deepest = 0;
  policy->answer = [&](options_span options) {
    deepest = std::max(deepest, ++depth);
    (void)rt.stats();
    --depth;
    return options[1].place;
  };
  const exec_place first = exec_place::device(0);
  const auto nothing = [](stream, auto&&... /*views*/) {};
  rt.set_budget(data_place::device(0), 8192);
  const std::array arrays{rt.create<double>(1024), rt.create<double>(1024)};
  rt.task(first, arrays[0].write(), nothing);
  rt.wait();
  rt.task(first, arrays[1].write(), nothing);
  rt.task(first, [&](stream) { rt.task(automatic, nothing); });
  rt.task(automatic, nothing);
  rt.wait();
  EXPECT_EQ(deepest, 1);
}

TEST(timers, that_the_driver_refuses_cost_only_their_timings) {
  for (const std::string_view refused : {"create_timer", "elapsed", "none"}) {
    const simulation sim;
    sim.driver->inject([=](std::string_view call) {
      return call == refused ? detail::result::unknown : detail::result::success;
    });
    runtime rt = sim.start();
    const auto x = rt.create<word>(10);
    write_codes(rt, automatic, x.write());
    for (int i = 0; i < 30; ++i) {
      add(rt, automatic, x.rw(), 1);
      rt.wait();
    }
    EXPECT_EQ(values_of(rt, x).front(), code_of(0) + 30);
    EXPECT_GT(sim.driver->calls_to(refused == "none" ? "elapsed" : refused), 0U);
  }
}

}  // namespace
}  // namespace placid::testing
