// A failure is reported once, spoils what depends on it, and stops nothing else.
#include <atomic>

#include "places/stream_internals.hpp"
#include "places/topology.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using detail::result;
using ::testing::Each;

const auto throwing = either{[](stream, auto... /*views*/) { throw std::domain_error("boom"); },
                             [](auto... /*views*/) { throw std::domain_error("boom"); }};

using failures = on_machine;
INSTANTIATE_TEST_SUITE_P(on, failures, all_machines, name_machine);

TEST_P(failures, are_thrown_once_each_in_order_with_their_cause) {
  auto x = rt.create<word>(4).named("x");
  rt.task(far(), task_name("first"), x.write(), throwing);
  rt.task(task_name("second"), [] { throw 42; });  // NOLINT(hicpp-exception-baseclass)
  try {
    rt.wait();
    FAIL() << "no error";
  } catch (const task_error& problem) {
    EXPECT_THAT(problem.what(), ::testing::HasSubstr("task \"first\" on " + far().to_string() +
                                                     ", writing \"x\", failed: boom"));
    EXPECT_THROW(std::rethrow_if_nested(problem), std::domain_error);
  }
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("\"second\""));
}

TEST_P(failures, spoil_cells_by_value_until_a_write_heals_them) {
  auto x = rt.create<word>(20).named("x");
  auto derived = rt.create<word>(10).named("derived");
  const box<1> bad(0, 10);
  const box<1> good(10, 20);
  std::atomic<bool> ran = false;
  write_codes(rt, far(), x.write());
  rt.task(far(), x.rw(bad), throwing);
  rt.task(x.read(), derived.write(), [&](view<const word>, view<word>) { ran = true; });
  add(rt, far(), derived.rw(), 1);
  expect_codes(rt, x.read(good));
  EXPECT_THAT([&] { (void)rt.acquire(derived.read()); },
              throws<task_error>("\"derived\"", "spoiled", "boom"));
  EXPECT_THROW((void)rt.acquire(x.rw()), task_error);
  EXPECT_EQ(rt.acquire(x.read(good))(10), code_of(10));
  EXPECT_THROW(rt.wait(), task_error);
  EXPECT_THROW((void)rt.acquire(x.read()), task_error) << "reporting heals nothing";
  EXPECT_FALSE(ran);
  write_codes(rt, exec_place::host(), x.write(bad));
  expect_codes(rt, x.read());
}

TEST_P(failures, leave_what_they_only_read_alone) {
  auto x = rt.create<word>(8);
  write_codes(rt, far(), x.write());
  rt.task(far(), x.read(), throwing);
  add(rt, far(), x.rw(), 1);
  expect_codes(rt, x.read(), 1);
  EXPECT_THROW(rt.wait(), task_error);
}

TEST_P(failures, are_remembered_through_a_long_run_of_skipped_tasks) {
  auto old = rt.create<word>(4);
  auto chain = rt.create<word>(4);
  rt.task(old.write(), chain.write(), throwing);
  for (int i = 0; i < 3000; ++i) add(rt, exec_place::host(), chain.rw(), 1);
  EXPECT_THROW(rt.wait(), task_error);
  for (int i = 0; i < 300; ++i) add(rt, exec_place::host(), chain.rw(), 1);
  EXPECT_THROW(values_of(rt, old), task_error);
  EXPECT_THROW(values_of(rt, chain), task_error);
}

TEST_P(failures, do_not_stop_detach_giving_back_the_sound_cells) {
  std::vector<word> own(8, 1);
  auto x = rt.adopt(own);
  add(rt, far(), x.rw(), 1);
  rt.task(far(), x.write(box<1>(0, 4)), throwing);
  EXPECT_THAT([&] { x.detach(); }, throws<task_error>("spoiled"));
  EXPECT_THAT(std::vector(own.begin() + 4, own.end()), Each(2U));
  EXPECT_THROW(rt.wait(), task_error);
}

TEST_P(failures, of_a_host_task_that_throws_or_waits_never_hang_a_single_thread) {
  rt = runtime(machine::parse(GetParam()), {.host_threads = 1});
  auto s = rt.create<word>();
  rt.fill(s.write(), 1);
  rt.task(exec_place::host(), throwing);
  rt.task(task_name("impatient"), [&] { rt.wait(); });
  rt.task(far(), either{[&](stream) { rt.get(s); }, [&] { rt.get(s); }});
  rt.parallel_for(exec_place::host(), box<1>(0, 100), [&](index_t) { rt.wait(); });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("boom"));
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("\"impatient\"", "may not wait"));
  for (int i = 0; i < 2; ++i) EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("may not wait"));
}

TEST(host_loop, that_throws_on_any_thread_fails_once) {
  runtime rt(machine::host());
  rt.parallel_for(box<1>(0, 100'000), [](index_t i) {
    if (i % 1000 == 999) throw std::domain_error("boom");
  });
  EXPECT_THROW(rt.wait(), task_error);
  EXPECT_NO_THROW(rt.wait());
}

using device_status = on_machine;
INSTANTIATE_TEST_SUITE_P(on, device_status, machines_with_devices, name_machine);

TEST_P(device_status, fails_its_task_only_if_it_is_not_zero) {
  const detail::topology same(machine::parse(GetParam()));
  const auto reporting = [&](int value) {
    return [&, value](stream s, view<word>) {
      int* status = s.status([](int found) { return "pivot " + std::to_string(found); });
      if (value == 0) return;
      EXPECT_EQ(same.gpu_driver()->fill(
                    detail::stream_internals::handle(s),
                    detail::copy_shape{reinterpret_cast<std::byte*>(status), nullptr, sizeof(int)},
                    std::as_bytes(std::span(&value, 1))),
                result::success);
    };
  };
  auto x = rt.create<word>(4);
  for (const int value : {0, 7, 0}) {
    std::atomic<bool> ran = false;
    rt.task(far(), x.write(), reporting(value));
    rt.task(x.read(), [&](stream, view<const word>) { ran = true; });
    if (value != 0) {
      EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("pivot 7"));
    }
    rt.wait();
    EXPECT_EQ(ran, value == 0);
  }
  EXPECT_THROW((void)data_place::device(0).get_data_stream(rt).status(), usage_error);
}

TEST(memory_that_only_the_driver_refuses, fails_that_task_and_loses_nothing_else) {
  runtime rt(machine::parse("sim:memory=8M"));
  auto first = rt.create<char>((3 << 20) + 256);
  auto second = rt.create<char>((5 << 20) - 256).named("second");
  rt.fill(first.write(), 1);
  // Their bytes would fit, but their pages do not.
  const auto never_runs = [](auto&&... /*anything*/) { ADD_FAILURE(); };
  rt.task(first.read(), second.write(), either{never_runs, never_runs});
  EXPECT_THAT([&] { rt.wait(); }, throws<out_of_memory>("\"second\"", "dev0"));
  EXPECT_THROW(values_of(rt, second), task_error);
  EXPECT_EQ(values_of(rt, first).back(), 1);
  rt.fill(second.write(), 3);
  EXPECT_EQ(values_of(rt, second).back(), 3);
}

TEST(kernel_fault, makes_every_wait_throw_and_lets_destruction_return) {
  const simulation sim;
  std::vector<word> own(8);
  std::atomic<int> ran = 0;
  runtime rt = sim.start({}, {.backlog = 16});
  auto x = rt.adopt(own);
  rt.task(x.write(), [&](stream s, view<word>) {
    (void)sim.driver->launch_faulting_kernel(detail::stream_internals::handle(s));
  });
  for (int i = 0; i < 100; ++i) {
    rt.task(x.rw(), [&](view<word>) { ++ran; });
    add(rt, exec_place::device(i % 2), x.rw(), 1);
  }
  for (int i = 0; i < 2; ++i)
    EXPECT_THAT([&] { rt.wait(); }, throws<device_error>("ILLEGAL_ADDRESS"));
  EXPECT_THROW(values_of(rt, x), device_error);
  EXPECT_EQ(ran, 0);
}

TEST(failed_copy, is_made_again_for_the_next_reader) {
  const simulation sim;
  runtime rt = sim.start();
  auto x = rt.create<word>(100).named("x");
  write_codes(rt, exec_place::device(0), x.write());
  sim.driver->inject(
      [](std::string_view call) { return call == "copy" ? result::unknown : result::success; });
  EXPECT_THAT([&] { values_of(rt, x); }, throws<device_error>("copy of \"x\" from dev0 to host"));
  sim.driver->inject({});
  EXPECT_THROW(rt.wait(), device_error);
  EXPECT_EQ(values_of(rt, x).back(), code_of(99));
}

}  // namespace
}  // namespace placid::testing
