// Placid's work and the caller's streams, in order with one another.
#include <thread>

#include "support/caller.hpp"
#include "support/gate.hpp"

namespace placid::testing {
namespace {

using ::testing::Each;

using callers_streams = as_caller;
INSTANTIATE_TEST_SUITE_P(on, callers_streams, machines_with_devices, name_machine);

const exec_place first_device = exec_place::device(0);

TEST_P(callers_streams, the_first_task_waits_for_a_slow_producer) {
  for (const exec_place& where : {first_device, far(), exec_place::host()}) {
    device_buffer<word> cells(100);
    delay(own);
    fill(own, cells.data(), 100, 5);
    const auto x = rt.adopt(cells).after(own);
    add(rt, where, x.rw(), 1);
    EXPECT_THAT(values_of(rt, x), Each(6U));
  }
  EXPECT_THAT([&] { rt.create<word>(1).named("x").after(own); },
              throws<usage_error>("\"x\"", "not adopted"));
}

TEST_P(callers_streams, a_loop_at_a_time_runs_as_if_launched_on_the_stream) {
  device_buffer<word> cells(100);
  for (const stream order : {own.get(), stream()}) {
    for (const exec_place& where : {first_device, far(), exec_place::host()}) {
      delay(order);
      fill(order, cells.data(), 100, 5);
      for (int i = 0; i < 50; ++i)
        rt.run_on(order, [&] { add(rt, where, rt.adopt(cells).rw(), 1); });
      EXPECT_THAT(read(order, cells.data(), 100), Each(55U));
    }
  }
}

TEST_P(callers_streams, two_runtimes_used_in_turn_on_one_stream_are_ordered) {
  runtime other;
  device_buffer<word> cells(1 << 16);
  const auto x = rt.adopt(cells);
  const auto y = other.adopt(cells);
  delay(own);
  fill(own, cells.data(), cells.size(), 0);
  for (int i = 0; i < 40; ++i) {
    rt.run_on(own, [&] { add(rt, first_device, x.rw(), 1); });
    other.run_on(own, [&] { add(other, first_device, y.rw(), 100); });
  }
  EXPECT_THAT(read(own, cells.data(), cells.size()), Each(4040U));
  other.wait();
}

TEST_P(callers_streams, a_new_stream_with_an_old_handle_is_not_taken_to_be_ordered) {
  const auto x = rt.create<word>(100);
  write_codes(rt, first_device, x.write());
  for (word round = 1; round <= 40; ++round) {
    const owned_stream brief;
    if (round % 10 == 1) delay(brief);
    rt.run_on(brief, [&] { add(rt, first_device, x.rw(), 1); });
    if (round % 2 == 1) continue;
    const auto cells = rt.acquire(x.read(), brief);
    EXPECT_EQ(read(brief, cells.data(), 100).back(), code_of(99) + round);
  }
}

TEST_P(callers_streams, tasks_held_for_eviction_are_enqueued_before_the_call_returns) {
  rt.set_budget(data_place::device(0), 2 << 20);
  std::vector<logical_data<word>> arrays;
  device_buffer<word> cells(100);
  const auto x = rt.adopt(cells);
  delay(own);
  fill(own, cells.data(), 100, 5);
  rt.run_on(own, [&] {
    for (int i = 0; i < 6; ++i)
      write_codes(rt, first_device, arrays.emplace_back(rt.create<word>(words_in(1))).write());
    add(rt, first_device, x.rw(), 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(8));  // so that the timer plans it
    add(rt, first_device, x.rw(), 1);
  });
  EXPECT_THAT(read(own, cells.data(), 100), Each(7U));
}

TEST_P(callers_streams, what_was_submitted_before_an_exception_is_still_ordered) {
  device_buffer<word> cells(100);
  const auto x = rt.adopt(cells);
  const auto tasks = [&] {
    write_codes(rt, first_device, x.write());
    rt.prefetch(x.read(box<1>(0, 101)));
  };
  EXPECT_THROW(rt.run_on(own, tasks), usage_error);
  EXPECT_EQ(read(own, cells.data(), 100).back(), code_of(99));
  EXPECT_THAT([&] { (void)rt.record([&] { rt.run_on(own, [] {}); }); },
              throws<usage_error>("run_on()", "recording"));
}

TEST_P(callers_streams, a_guard_on_a_stream_keeps_its_address_and_later_tasks_follow_it) {
  rt.set_budget(data_place::device(0), 3 << 20);
  const auto x = rt.create<word>(words_in(1)).named("x");
  write_codes(rt, far(), x.write());
  {
    const auto cells = rt.acquire(x.rw(), own);
    EXPECT_EQ(read(own, cells.data(), 10).back(), code_of(9));
    EXPECT_THAT([&] { touch(rt, far(), x.read()); }, throws<usage_error>("live guard"));
    std::vector<logical_data<word>> others;
    for (int i = 0; i < 8; ++i)
      write_codes(rt, first_device, others.emplace_back(rt.create<word>(words_in(1))).write());
    rt.wait();
    delay(own);
    fill(own, cells.data(), x.size(), 3);
  }
  add(rt, far(), x.rw(), 1);
  EXPECT_THAT(values_of(rt, x), Each(4U));

  device_buffer<word> kept(x.size());
  {
    const auto cells = rt.acquire(x.read(), own);
    delay(own);
    const detail::context_scope scope(gpu(), 0);
    gpu().check(gpu().copy(handle_of(own), reinterpret_cast<std::byte*>(kept.data()),
                           reinterpret_cast<const std::byte*>(cells.data()), 1 << 20),
                "copy");
  }
  rt.fill(x.write(), 9);
  EXPECT_THAT(kept.copy_to_host(own), Each(4U));
}

TEST_P(callers_streams, a_stream_follows_everything_after_a_fence_and_an_array_after_its_detach) {
  device_buffer<word> cells(100);
  const auto x = rt.adopt(cells);
  const owned_stream slow;
  delay(slow);
  rt.run_on(slow, [&] { write_codes(rt, first_device, x.write()); });
  rt.fence(own);
  EXPECT_EQ(read(own, cells.data(), 100).back(), code_of(99));
  delay(slow);
  rt.run_on(slow, [&] { add(rt, far(), x.rw(), 1); });
  x.detach(own);
  EXPECT_EQ(read(own, cells.data(), 100).back(), code_of(99) + 1);
}

TEST_P(callers_streams, spoiled_data_is_not_handed_to_a_stream) {
  const auto x = rt.create<word>(10);
  rt.task(x.write(), [](view<word>) { throw std::runtime_error("no value"); });
  EXPECT_THAT([&] { (void)rt.acquire(x.read(), own); }, throws<task_error>("no value"));
  EXPECT_THROW(rt.wait(), task_error);
}

TEST(a_callers_stream, orders_two_adoptions_of_one_memory_in_one_run) {
  const environment_variable setting("PLACID_MACHINE", "sim:devices=2");
  runtime rt;
  const owned_stream own;
  device_buffer<word> cells;
  cells.copy_from_host(std::vector<word>(10, 1));
  rt.run_on(own, [&] {
    for (const int device : {1, 0, 1}) add(rt, exec_place::device(device), rt.adopt(cells).rw(), 1);
    const auto a = rt.adopt(cells);
    const auto b = rt.adopt(cells);
    add(rt, exec_place::device(1), a.rw(), 10);
    add(rt, first_device, b.rw(), 100);
  });
  EXPECT_EQ(cells.copy_to_host(own).back(), 114U);
  rt.wait();
}

TEST(a_default_stream, stays_that_of_its_guards_gpu_when_another_is_current_at_the_release) {
  const simulation sim;
  runtime rt = sim.start();
  const auto x = rt.create<word>(10);
  rt.fill(x.write().at(data_place::device(1)), 1);
  rt.fill(rt.create<word>(10).write(), 1);
  std::optional<guard<word>> held;
  {
    const detail::context_scope current(*sim.driver, 1);
    held = rt.acquire(x.rw(), stream());
    const word value = 7;
    ASSERT_EQ(sim.driver->fill(sim.driver->default_stream(),
                               detail::copy_shape{reinterpret_cast<std::byte*>(held->data()),
                                                  nullptr, 10 * sizeof value},
                               std::as_bytes(std::span(&value, 1))),
              detail::result::success);
  }
  const detail::context_scope current(*sim.driver, 0);
  held.reset();
  add(rt, exec_place::device(1), x.rw(), 1);
  EXPECT_EQ(values_of(rt, x).back(), 8U);
  rt.wait();
}

TEST(a_callers_stream, blocks_no_call_while_its_work_is_held_up) {
  const environment_variable setting("PLACID_MACHINE", "sim:seed=999999937");
  runtime rt;
  const owned_stream own;
  const owned_stream other;
  device_buffer<word> cells(10);
  const gate running;
  const auto x = rt.adopt(cells);
  rt.run_on(own, [&] {
    rt.task(x.write(), either{[](stream, view<word>) {},
                              [running](view<word> v) {
                                running.pass();
                                v(9) = 1;
                              }});
  });
  rt.acquire(x.rw(), other).release();
  rt.fence(other);
  x.detach(own);
  rt.run_on(own, [&] { add(rt, first_device, rt.adopt(cells).after(other).rw(), 1); });
  running.open();
  EXPECT_EQ(cells.copy_to_host(own).back(), 2U);
  rt.wait();
}

TEST(a_callers_stream, of_another_machine_is_refused_and_none_means_waiting) {
  const environment_variable setting("PLACID_MACHINE", "sim:devices=2,seed=6");
  const owned_stream own;
  EXPECT_THAT([&] { (void)static_cast<CUstream_st*>(own.get()); },
              throws<usage_error>("simulated"));
  runtime other(machine::simulated(3));
  EXPECT_THAT([&] { other.fence(own); }, throws<usage_error>("another machine"));
  EXPECT_NO_THROW(other.wait());

  runtime alone(machine::host());
  EXPECT_THAT([&] { alone.fence(own); }, throws<usage_error>("another machine"));
  std::vector<word> values(10);
  const auto x = alone.adopt(values).after({});
  alone.run_on({}, [&] { write_codes(alone, exec_place::host(), x.write()); });
  EXPECT_EQ(values.back(), code_of(9));
  EXPECT_EQ(alone.acquire(x.read(), {})(3), code_of(3));
}

}  // namespace
}  // namespace placid::testing
