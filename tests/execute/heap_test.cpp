// What submission takes from the heap. It replaces operator new, so it is a program of its own.
#include <gtest/gtest.h>
#include <malloc.h>

#include <atomic>
#include <climits>
#include <cstdlib>
#include <ctime>
#include <placid/core.hpp>
#include <thread>

namespace {

std::atomic<long> allocations{0};
std::atomic<long> live_bytes{0};

void* counted(void* memory) {
  if (memory == nullptr) throw std::bad_alloc();
  ++allocations;
  live_bytes += static_cast<long>(malloc_usable_size(memory));
  return memory;
}

void release(void* memory) {
  live_bytes -= static_cast<long>(malloc_usable_size(memory));
  std::free(memory);
}

}  // namespace

void* operator new(std::size_t bytes) {
  return counted(std::malloc(bytes));
}
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return counted(std::aligned_alloc(static_cast<std::size_t>(alignment), bytes));
}
void operator delete(void* memory) noexcept {
  release(memory);
}
void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  release(memory);
}
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  release(memory);
}
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  release(memory);
}

namespace placid {
namespace {

void submit(runtime& rt, const logical_data<int, 0>& in, const logical_data<int, 0>& out,
            long count) {
  for (long i = 0; i < count; ++i) {
    rt.task(in.read(), out.rw(), [](view<const int, 0> a, view<int, 0> b) { b() += a(); });
  }
}

TEST(heap, a_steady_program_allocates_nothing_for_each_task) {
  runtime rt(machine::host(), {.backlog = 256});
  int one = 1;
  int sum = 0;
  auto in = rt.adopt(&one);
  auto out = rt.adopt(&sum);
  submit(rt, in, out, 20'000);
  const long before = allocations;
  submit(rt, in, out, 200'000);
  EXPECT_LT(allocations - before, 2000);
  EXPECT_EQ(rt.get(out), 220'000);
}

/// What 2,000 steady steps of a stencil with halos allocate, over four places.
long allocations_of_stencil(runtime& rt, const exec_place_grid& grid, relative_region around) {
  auto x = rt.create<int>(64, 64);
  auto y = rt.create<int>(64, 64);
  rt.fill(x.write(), 1);
  const auto run = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      rt.parallel_for(grid, x.bounds(), x.read(around), y.overwrite(piece),
                      [](index_t i, index_t j, view<const int, 2> in, view<int, 2> out) {
                        out(i, j) = in(i, j);
                      });
      std::swap(x, y);
    }
  };
  // A slow task fills the backlog, so that the runtime makes all its records now, and not whenever
  // a worker first falls behind.
  for (int round = 0; round < 4; ++round) {
    run(500);
    rt.task(exec_place::host(), x.rw(), [](view<int, 2> /*cells*/) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    });
    run(500);
  }
  const long before = allocations;
  run(2000);
  return allocations - before;
}

TEST(heap, a_steady_grid_loop_with_halos_allocates_nothing) {
  for (const relative_region around : {halo(1), faces(2), halo(1).periodic()}) {
    // The simulator allocates for each kernel that it runs, so these devices only plan.
    runtime devices(machine::parse("sim:devices=4,bodies=skip"), {.backlog = 256});
    EXPECT_EQ(allocations_of_stencil(devices, devices.all_devices().reshape(2, 2), around), 0);
    // With real threads, a record now and then gets more edges than it has had before.
    runtime host(machine::host(), {.backlog = 256});
    EXPECT_LT(
        allocations_of_stencil(host, exec_place_grid(std::vector(4, exec_place::host())), around),
        500);
  }
}

TEST(heap, a_steady_loop_over_patches_allocates_nothing_for_each_patch) {
  constexpr index_t count = 500;
  runtime rt(machine::host());
  const auto x = rt.create<int>(count);
  rt.fill(x.write(), 0);
  std::vector<box<1>> patches;
  patches.reserve(count);
  for (index_t patch = 0; patch < count; ++patch) patches.emplace_back(patch, patch + 1);
  const std::vector accesses(count, x.rw(piece));
  // Some steps are planned, and the threads that run them allocate too.
  long fewest = LONG_MAX;
  for (int step = 0; step < 200; ++step) {
    const long before = allocations;
    rt.parallel_for(patches, accesses,
                    [](index_t /*patch*/, index_t i, view<int> own) { ++own(i); });
    fewest = std::min(fewest, allocations - before);
  }
  EXPECT_LT(fewest, count / 10);
  EXPECT_EQ(rt.acquire(x.read())(count - 1), 200);
}

TEST(heap, a_log_that_is_written_cell_by_cell_keeps_little_beside_its_cells) {
  const long before = live_bytes;
  runtime rt(machine::host(), {.backlog = 256});
  const auto log = rt.create<int>(100'000);
  for (index_t i = 0; i < log.size(); ++i) rt.fill(log.write(box<1>(i, i + 1)), 1);
  rt.wait();
  EXPECT_LT(live_bytes - before, 2 << 20);
}

TEST(heap, a_million_tasks_without_a_wait_use_flat_memory) {
  for (const bool spoiled : {false, true}) {
    const long before = live_bytes;
    runtime rt(machine::host());
    int one = 1;
    int sum = 0;
    auto in = rt.adopt(&one);
    auto out = rt.adopt(&sum);
    if (spoiled) rt.task(out.rw(), [](view<int, 0>) { throw std::runtime_error("spoil"); });
    for (int round = 0; round < 10; ++round) {
      submit(rt, in, out, 100'000);
      ASSERT_LT(live_bytes - before, 12 << 20);
    }
    if (spoiled) {
      EXPECT_THROW(rt.wait(), task_error);
    }
  }
}

TEST(heap, a_million_observed_tasks_with_names_and_cells_of_their_own_use_flat_memory) {
  const long before = live_bytes;
  runtime rt(machine::host(),
             {.observe = {.trace = "/dev/null", .graph = "/dev/zero", .profile = true}});
  const auto shared = rt.create<int>();
  const auto cells = rt.create<int>(1'000'000);
  rt.fill(shared.write(), 1);
  for (index_t i = 0; i < cells.size(); ++i) {
    rt.task(task_name(std::to_string(i)), shared.read(), cells.write(box<1>(i, i + 1)),
            [](view<const int, 0>, view<int>) {});
    if (i % 10'000 == 0) {
      ASSERT_LT(live_bytes - before, 64 << 20) << i;
    }
  }
}

TEST(heap, device_tasks_with_temporaries_and_moving_windows_use_flat_memory) {
  for (const bool replays : {false, true}) {
    // Timing decides the shapes of the graphs, and so how much of their cache fills.
    const long full_cache = replays ? 20 << 20 : 0;
    const long before = live_bytes;
    runtime rt(machine::simulated(), {.backlog = 512, .automatic_replay = replays});
    auto x = rt.create<int>(400'000);
    rt.fill(x.write(), 1);
    for (index_t i = 0; i < 300'000; ++i) {
      rt.parallel_for(box<1>(0, 1), x.rw(box<1>(i, i + 3)), rt.create<int>(1 + i % 500).write(),
                      [](index_t, view<int>, view<int>) {});
      ASSERT_LT(live_bytes - before, (4 << 20) + full_cache);
    }
  }
}

/// What the runtime and the arrays hold for each item, once submit_all(rt, count) has run.
template <class Submit>
void expect_memory_in_proportion(index_t usual, index_t large, Submit submit_all) {
  const auto bytes_for_each = [&](index_t count) {
    const long before = live_bytes;
    runtime rt(machine::host(), {.backlog = 64});
    const auto arrays = submit_all(rt, count);
    rt.wait();
    return (live_bytes - before) / count;
  };
  const long usual_bytes = bytes_for_each(usual);
  EXPECT_GT(usual_bytes, 0);
  EXPECT_LE(bytes_for_each(large), usual_bytes * 5 / 4);
}

TEST(heap, small_cached_graphs_do_not_come_to_hold_the_memory_of_a_large_one) {
  runtime rt(machine::simulated());
  const auto x = rt.create<int>(4);
  rt.fill(x.write(), 0);
  const auto record = [&](int loops) {
    return rt.record([&] {
      for (int i = 0; i < loops; ++i)
        rt.parallel_for(x.bounds(), x.rw(), [](index_t k, view<int> cells) { ++cells(k); });
    });
  };
  const auto play = [&](const recording& steps) {
    steps.replay();
    rt.wait();
  };
  const recording large = record(1000);
  std::vector<recording> small;
  for (int loops = 2; loops < 34; ++loops) play(small.emplace_back(record(loops)));
  for (int i = 0; i < 8; ++i) play(large);
  const long before = live_bytes;
  for (const recording& each : small) {
    play(large);
    play(each);
  }
  EXPECT_LT(live_bytes - before, 1 << 19);
}

TEST(heap, grows_no_faster_than_arrays_tiles_windows_and_accesses) {
  expect_memory_in_proportion(10'000, 100'000, [](runtime& rt, index_t count) {
    std::vector<logical_data<int, 0>> arrays(count);
    for (auto& each : arrays) rt.fill((each = rt.create<int>()).write(), 1);
    return arrays;
  });
  expect_memory_in_proportion(1664, 16'384, [](runtime& rt, index_t count) {
    auto x = rt.create<int>(count / 128, 128);
    for (index_t i = 0; i < count; ++i)
      rt.fill(x.write(box<2>({i / 128, i % 128}, {i / 128 + 1, i % 128 + 1})), 1);
    return x;
  });
  expect_memory_in_proportion(100'000, 1'000'000, [](runtime& rt, index_t count) {
    auto x = rt.create<int>(count + 8);
    for (index_t i = 0; i < count; ++i) rt.fill(x.write(box<1>(i, i + 8)), 1);
    return x;
  });
  expect_memory_in_proportion(1000, 10'000, [](runtime& rt, index_t count) {
    auto x = rt.create<int>(count);
    std::vector<data_access<int, 1>> cells;
    cells.reserve(count);
    for (index_t i = 0; i < count; ++i) cells.push_back(x.write(box<1>(i, i + 1)));
    rt.task(cells, [](std::span<const view<int>>) {});
    return x;
  });
}

TEST(idle_runtime, uses_no_processor_time) {
  runtime rt(machine::simulated());
  auto x = rt.create<int>(4);
  rt.fill(x.write(), 1);
  rt.task(x.rw(), [](view<int>) {});
  rt.wait();
  runtime with_one_thread(machine::host(), {.host_threads = 1});
  // The others gather behind the first, so that its thread has a batch to nap after.
  with_one_thread.task([] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
  for (int i = 0; i < 20; ++i) with_one_thread.task([] {});
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 100);
}

}  // namespace
}  // namespace placid
