// Loops on a flag, decided by the host or by a device.
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

class flag_loops : public on_machine {
protected:
  void SetUp() override {
    on_machine::SetUp();
    if (IsSkipped()) return;
    first = rt.all_devices()[0];
    x = rt.create<word>(100);
    left = rt.create<word>().named("left");
    write_codes(rt, far(), x.write());
  }

  auto round_at(const exec_place& where) {
    return [this, where] {
      add(rt, where, x.rw(), 1);
      count_down(rt, left);
    };
  }

  exec_place first;
  logical_data<word> x;
  logical_data<word, 0> left;
};
INSTANTIATE_TEST_SUITE_P(on, flag_loops, all_machines, name_machine);

TEST_P(flag_loops, run_while_the_flag_is_set_wherever_their_tasks_are) {
  word added = 0;
  for (const exec_place& where : {first, exec_place::device_auto(), far(), exec_place::host()}) {
    for (const word rounds : {0, 1, 2, 3, 4, 50}) {
      const std::size_t before = rt.stats().tasks();
      rt.fill(left.write(), rounds);
      EXPECT_EQ(rt.repeat_while(left, round_at(where)), rounds);
      EXPECT_EQ(rt.stats().tasks() - before, 1 + 2 * rounds);
      EXPECT_EQ(rt.get(left), 0U);
      expect_codes(rt, x.read(), added += rounds);
    }
  }
}

TEST_P(flag_loops, stop_at_their_limit) {
  rt.fill(left.write(), 1000);
  for (const index_t most : {0, 1, 40})
    EXPECT_EQ(rt.repeat_while(left, most, round_at(first)), most);
  EXPECT_EQ(rt.get(left), 959U);
  expect_codes(rt, x.read(), 41);
}

TEST_P(flag_loops, take_negative_zero_for_zero_and_any_byte_of_a_flag_for_set) {
  const auto real = rt.create<float>();
  const auto wide = rt.create<std::int64_t>();
  rt.fill(real.write(), 0.5F);
  rt.fill(wide.write(), 1);
  EXPECT_EQ(rt.repeat_while(real, 9, [&] { rt.fill(real.write(), -0.0F); }), 1);
  EXPECT_EQ(rt.repeat_while(real, 9, [] {}), 0);
  EXPECT_EQ(rt.repeat_while(wide, 9, [&] { rt.fill(wide.write(), INT64_MIN); }), 9);
}

TEST_P(flag_loops, nest_in_recordings_and_in_each_other) {
  const auto outer = rt.create<word>();
  const recording both = rt.record([&] {
    rt.fill(outer.write(), 3);
    rt.repeat_while(outer, [&] {
      rt.fill(left.write(), 5);
      rt.repeat_while(left, round_at(first));
      count_down(rt, outer);
    });
  });
  both.replay(2);
  expect_codes(rt, x.read(), 30);
}

TEST_P(flag_loops, refuse_a_flag_that_was_never_written_and_a_call_from_a_task) {
  EXPECT_THAT([&] { rt.repeat_while(left, [] {}); }, throws<usage_error>("left", "never written"));
  rt.fill(left.write(), 1);
  rt.task(task_name("impatient"), [this] { rt.repeat_while(left, [] {}); });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("impatient", "repeat_while()"));
}

TEST(flag_loops_on_a_device, ask_the_host_only_until_they_are_steady) {
  const simulation sim({.gpus = 1});
  runtime rt = sim.start();
  const auto left = rt.create<word>();
  rt.fill(left.write(), 5000);
  EXPECT_EQ(rt.repeat_while(left, [&] { count_down(rt, left); }), 5000);
  EXPECT_EQ(sim.driver->calls_to("add_loop"), 1U);
  EXPECT_LE(sim.driver->calls_to("launch_graph"), 4U);
  EXPECT_EQ(rt.stats().tasks_replayed(), 5000U);
}

struct fail_at_ten {
  void operator()(view<word, 0> left) const {
    if (--left() == 10) throw std::runtime_error("planned");
  }
};

TEST(flag_loops_anywhere, throw_when_the_flag_is_spoiled_even_in_the_last_round) {
  for (const machine& where : {machine::host(), machine::simulated()}) {
    for (const index_t most : {40, 1000}) {
      runtime rt(where);
      const auto left = rt.create<word>().named("left");
      rt.fill(left.write(), 50);
      const auto round = [&] { rt.single(left.rw(), fail_at_ten{}); };
      EXPECT_THAT([&] { rt.repeat_while(left, most, round); },
                  throws<task_error>("left", "planned"));
      EXPECT_THROW(rt.wait(), task_error);
    }
  }
}

}  // namespace
}  // namespace placid::testing
