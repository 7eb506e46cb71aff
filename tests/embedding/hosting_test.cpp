// The caller's threads, allocators and event loops.
#include <oneapi/tbb/task_arena.h>

#include <csignal>
#include <future>
#include <map>
#include <thread>

#include "support/caller.hpp"
#include "support/gate.hpp"

namespace placid::testing {
namespace {

TEST(a_callers_arena, runs_the_host_tasks_whatever_its_size_and_wherever_the_caller_is) {
  for (const int threads : {1, 3}) {
    tbb::task_arena arena(threads);
    runtime rt(machine::host(), {.arena = arena});
    const auto seen = rt.create<int>();
    const auto ask = [&] {
      rt.task(seen.write(), [](view<int, 0> v) { v() = tbb::this_task_arena::max_concurrency(); });
      return rt.get(seen);
    };
    // oneTBB gives an arena of one a second slot for what is enqueued.
    EXPECT_THAT(ask(), ::testing::AnyOf(threads, std::max(threads, 2)));
#ifndef __SANITIZE_THREAD__  // which cannot see oneTBB's own synchronisation
    EXPECT_THAT(arena.execute(ask), ::testing::AnyOf(threads, std::max(threads, 2)));
#endif
  }
}

using completions = on_machine;
INSTANTIATE_TEST_SUITE_P(on, completions,
                         ::testing::Values<std::string>("host", "sim", "cuda:devices=1"),
                         name_machine);

TEST_P(completions, hold_the_tasks_data_but_no_thread_until_they_are_used) {
  rt = runtime(machine::parse(GetParam()), {.host_threads = 1});
  const auto x = rt.create<word>(1);
  const auto y = rt.create<word>(1);
  std::promise<std::pair<completion, view<word>>> started;
  rt.task(x.write(), [&](view<word> cells) { started.set_value({complete_later(), cells}); });
  add(rt, far(), x.rw(), 1);
  write_codes(rt, exec_place::host(), y.write());
  EXPECT_EQ(values_of(rt, y)[0], code_of(0));
  auto [done, cells] = started.get_future().get();
  cells(0) = 41;
  done.finish();
  EXPECT_EQ(values_of(rt, x)[0], 42U);
  EXPECT_THAT([used = &done] { used->finish(); }, throws<usage_error>("has been used"));
}

TEST_P(completions, fail_their_task_if_told_to_or_if_dropped) {
  const auto x = rt.create<word>(1);
  rt.task(x.write(), [](view<word>) {
    complete_later().fail(std::make_exception_ptr(std::runtime_error("lost")));
  });
  EXPECT_THAT([&] { (void)rt.acquire(x.read()); }, throws<task_error>("lost"));
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("lost"));
  rt.task([] { (void)complete_later(); });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("destroyed unused"));
  rt.task([] {
    const completion unused = complete_later();
    throw std::runtime_error("its own");
  });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("its own"));
  rt.parallel_for(exec_place::host(), box<1>(0, 1), [](index_t) { (void)complete_later(); });
  EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("only for the body of a task"));
  EXPECT_THROW((void)complete_later(), usage_error);
}

TEST_P(completions, work_in_a_long_replay_and_while_the_runtime_closes) {
  rt = runtime(machine::parse(GetParam()), {.backlog = 16});
  std::vector<word> count(1);
  const auto x = rt.adopt(count);
  const auto step = [](view<word> cells) {
    std::thread([done = complete_later(), cells]() mutable {
      ++cells(0);
      done.finish();
    }).detach();
  };
  rt.record([&] { rt.task(x.rw(), step); }).replay(1000);
  rt = runtime(machine::host());
  EXPECT_EQ(count[0], 1000U);
}

using allocators = as_caller;
INSTANTIATE_TEST_SUITE_P(on, allocators, machines_with_devices, name_machine);

TEST_P(allocators, give_all_of_a_places_memory_and_cause_eviction_when_they_refuse) {
  std::map<void*, device_buffer<std::byte>> given;
  const place_allocator pool{data_place::device(0),
                             [&](std::size_t bytes) -> void* {
                               if (given.size() == 3) return nullptr;
                               device_buffer<std::byte> block(bytes, data_place::device(0));
                               void* address = block.data();
                               return given.emplace(address, std::move(block)).first->first;
                             },
                             [&](void* memory, std::size_t bytes) {
                               EXPECT_EQ(given.extract(memory).mapped().size(), bytes);
                             }};
  {
    runtime hosted({.allocators = {pool}});
    const auto x = hosted.create<word>(words_in(24));
    for_each_window(x, words_in(4), [&](box<1> cells) {
      write_codes(hosted, exec_place::device(0), x.write(cells));
    });
    for_each_window(x, words_in(4),
                    [&](box<1> cells) { add(hosted, exec_place::device(0), x.rw(cells), 1); });
    expect_codes(hosted, x.read(), 1);
    hosted.wait();
    EXPECT_GT(hosted.stats().evictions(data_place::device(0)), 0U);
    EXPECT_TRUE(given.contains(hosted.acquire(x.rw(box<1>(0, words_in(4))), own).data()));
  }
  EXPECT_THAT(given, ::testing::IsEmpty());
  EXPECT_THAT([&] { runtime({.allocators = {pool, pool}}); }, throws<usage_error>("dev0", "twice"));
  EXPECT_THAT(
      [&] {
        runtime({.allocators = {{data_place::host(), {}, {}}}});
      },
      throws<usage_error>("lacks"));
}

TEST_P(allocators, that_give_the_wrong_memory_fail_the_task) {
  std::array<word, 64> not_on_device{};
  runtime hosted(
      {.allocators = {{data_place::device(0), [&](std::size_t) { return not_on_device.data(); },
                       [](void*, std::size_t) {}}}});
  write_codes(hosted, exec_place::device(0), hosted.create<word>(4).write());
  EXPECT_THAT([&] { hosted.wait(); }, throws<task_error>("not at dev0"));
}

TEST(plain_memory, is_one_allocation_for_each_copy_and_is_reused_without_a_free) {
  const simulation sim;
  runtime rt = sim.start();
  for (int round = 0; round < 5; ++round) {
    const auto x = rt.create<word>(words_in(16)).in_plain_memory();
    const box<1> half(0, words_in(8));
    write_codes(rt, exec_place::device(0), x.write(half));
    add(rt, exec_place::device(1), x.rw(half), 1);
    expect_codes(rt, x.read(half), 1);
    rt.wait();
    EXPECT_EQ(rt.stats().bytes_in_use(data_place::device(0)), 8U << 20);
  }
  EXPECT_EQ(sim.driver->calls_to("allocate"), 2U);
  rt.wait();
  rt.trim();
  EXPECT_EQ(sim.driver->bytes_used(0), 0U);
  const auto used = rt.create<word>(1);
  rt.fill(used.write(), 1);
  EXPECT_THAT([&] { used.in_plain_memory(); }, throws<usage_error>("already been used"));
}

TEST(a_wait, can_be_interrupted_and_tried_again) {
  std::atomic<int> announced = 0;
  std::atomic<bool> interrupts = true;
  runtime rt(machine::simulated(), {.backlog = 8,
                                    .before_waiting = [&] { ++announced; },
                                    .while_waiting =
                                        [&] {
                                          if (interrupts) throw std::range_error("interrupted");
                                        }});
  const auto x = rt.create<word>();
  const gate running;
  rt.task(x.write(), [running](view<word, 0> v) {
    running.pass();
    v() = 1;
  });
  EXPECT_EQ(announced, 0);
  EXPECT_THROW(rt.wait(), std::range_error);
  EXPECT_THROW((void)rt.get(x), std::range_error);
  EXPECT_THROW((void)rt.acquire(x.rw()), std::range_error);
  word submitted = 0;
  const auto flood = [&] {
    for (;; ++submitted) rt.task(x.rw(), [](view<word, 0> v) { ++v(); });
  };
  EXPECT_THROW(flood(), std::range_error);
  EXPECT_GE(announced, 4);
  interrupts = false;
  running.open();
  EXPECT_EQ(rt.get(x), 1 + submitted);
}

TEST(a_wait, to_overwrite_is_not_interrupted_since_the_old_values_are_gone) {
  runtime rt(machine::host(), {.while_waiting = [] { throw std::range_error("interrupted"); }});
  const auto x = rt.create<word>();
  rt.task(x.write(),
          [](view<word, 0>) { std::this_thread::sleep_for(std::chrono::milliseconds(120)); });
  EXPECT_NO_THROW(rt.acquire(x.write())() = 1);
}

TEST(a_runtime, leaves_signals_and_affinity_alone) {
  const auto handlers = [] {
    std::vector<void (*)(int)> all;
    for (const int number : {SIGINT, SIGSEGV, SIGTERM, SIGBUS, SIGPIPE}) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return all;
  };
  const auto cores = [] {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    return CPU_COUNT(&allowed);
  };
  const auto before = handlers();
  const int all_cores = cores();
  runtime rt(machine::simulated());
  const auto seen = rt.create<int>();
  rt.task(seen.write(), [=](view<int, 0> v) { v() = cores(); });
  EXPECT_EQ(rt.get(seen), all_cores);
  EXPECT_EQ(handlers(), before);
}

}  // namespace
}  // namespace placid::testing
