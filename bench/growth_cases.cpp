// The cost of a task at a usual size of program, and at ten times that size.
#include <cmath>
#include <placid/placid.hpp>
#include <thread>

#include "measure.hpp"

using namespace placid;

namespace bench {

namespace {

constexpr int growth_repeats = 5;

/// Seconds for each item of program(rt), in a new runtime each time. With one host thread the time
/// is Placid's own, and not that of handing tasks between cores.
template <class Program>
double time_program(double items, Program program) {
  const auto batch = [&] {
    runtime rt(machine::host(), {.host_threads = 1});
    program(rt);
    rt.wait();
  };
  return median_time(items, batch, {}, growth_repeats);
}

double live_arrays(int count) {
  return time_program(count, [=](runtime& rt) {
    std::vector<logical_data<int, 0>> arrays(count);
    for (auto& each : arrays) rt.fill((each = rt.create<int>()).write(), 1);
    for (int i = 1; i < count; ++i) {
      rt.task(arrays[i - 1].read(), arrays[i].rw(),
              [](view<const int, 0> before, view<int, 0> own) { own() += before(); });
    }
    require(rt.get(arrays.back()) == count, "live arrays");
  });
}

constexpr index_t tile_side = 8;

box<2> tile_at(index_t number, index_t tiles) {
  const index_t i = number / tiles * tile_side;
  const index_t j = number % tiles * tile_side;
  return {{i, j}, {i + tile_side, j + tile_side}};
}

/// Each tile is written, last first, and then updated from the one before it.
double tiling(int tiles) {
  const int count = tiles * tiles;
  return time_program(count, [=](runtime& rt) {
    const auto x = rt.create<int>(tiles * tile_side, tiles * tile_side);
    for (int i = count; i-- > 0;) rt.fill(x.write(tile_at(i, tiles)), 1);
    for (int i = 1; i < count; ++i) {
      rt.task(x.read(tile_at(i - 1, tiles)), x.rw(tile_at(i, tiles)),
              [](view<const int, 2> before, view<int, 2> own) { *own.data() += *before.data(); });
    }
    require(*rt.acquire(x.read(tile_at(count - 1, tiles))).data() == count, "tiling");
  });
}

/// Over an array that has no memory yet, so that its copy must grow.
double sliding_window(int steps) {
  static constexpr index_t length = 64;
  return time_program(steps, [=](runtime& rt) {
    const auto x = rt.create<int>(steps + length);
    for (int i = 0; i < steps; ++i) {
      rt.task(x.write(box<1>(i, i + length)),
              [i](view<int> window) { std::fill_n(window.data(), length, i); });
    }
    const auto cells = rt.acquire(x.read(box<1>(0, steps)));
    require(cells(steps / 2) == steps / 2 && cells(steps - 1) == steps - 1, "sliding window");
  });
}

/// One task updates this many cells of one array, each as an access of its own.
double many_accesses(int count) {
  const int tasks = 100'000 / count;
  return time_program(tasks * count, [=](runtime& rt) {
    const auto x = rt.create<int>(count);
    rt.fill(x.write(), 0);
    std::vector<data_access<int, 1>> cells;
    cells.reserve(count);
    for (index_t i = 0; i < count; ++i) cells.push_back(x.rw(box<1>(i, i + 1)));
    for (int i = 0; i < tasks; ++i) {
      rt.task(cells, [](std::span<const view<int>> all) {
        for (const view<int>& each : all) ++*each.data();
      });
    }
    require(rt.acquire(x.read())(count - 1) == tasks, "many accesses");
  });
}

double submitting_threads(int count) {
  const int each = 200'000 / count;
  return time_program(each * count, [=](runtime& rt) {
    std::vector<logical_data<int, 0>> sums(count);
    for (auto& sum : sums) rt.fill((sum = rt.create<int>()).write(), 0);
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (const auto& sum : sums) {
      threads.emplace_back([&] {
        for (int i = 0; i < each; ++i) rt.task(sum.rw(), [](view<int, 0> own) { ++own(); });
      });
    }
    threads.clear();
    for (const auto& sum : sums) require(rt.get(sum) == each, "submitting threads");
  });
}

void add_growth(const std::string& row, double (*measure)(int), int usual, int large) {
  add_case(row + "/usual", [=] { return measure(usual); });
  add_case(row + "/placid", [=] { return measure(large); });
}

}  // namespace

void add_growth_cases() {
  add_growth("more_arrays", live_arrays, 10'000, 100'000);
  add_growth("more_tiles", tiling, 40, 128);
  add_growth("more_windows", sliding_window, 100'000, 1'000'000);
  add_growth("more_accesses", many_accesses, 1000, 10'000);
  add_growth("more_threads", submitting_threads, 4, 40);
}

}  // namespace bench
