// The cost of a task at a usual size of program, and at ten times that size.
#include <cmath>
#include <placid/core.hpp>
#include <random>
#include <thread>
#include <utility>

#include "measure.hpp"

using namespace placid;

namespace bench {

namespace {

constexpr int growth_repeats = 5;

/// Seconds for each item of program(rt), in a new runtime each time. With one host thread the time
/// is Placid's own, and not that of handing tasks between cores.
template <class Program>
double time_program(double items, Program program, const machine& where = machine::host(),
                    int repeats = growth_repeats) {
  const auto batch = [&] {
    runtime rt(where, {.host_threads = 1});
    program(rt);
    rt.wait();
  };
  return median_time(items, batch, {}, repeats);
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

/// Each task takes every 16th window of one array, and a third of the windows fit its device.
double evicted_windows(int count) {
  constexpr index_t length = 64;
  constexpr int turns = 16;
  constexpr int rounds = 3;
  const auto program = [=](runtime& rt) {
    rt.set_budget(data_place::device(0), count * length * sizeof(int) / 3);
    const auto x = rt.create<int>(2 * length * count);
    rt.fill(x.write(), 1);
    for (int task = 0; task < rounds * turns; ++task) {
      std::vector<data_access<int, 1>> windows;
      for (index_t i = task % turns; i < count; i += turns)
        windows.push_back(x.rw(box<1>(2 * length * i, 2 * length * i + length)));
      rt.task(exec_place::device(0), windows, [](stream, std::span<const view<int>>) {});
    }
    rt.wait();
    require(std::cmp_greater(rt.stats().evictions(data_place::device(0)), count) &&
                rt.acquire(x.read(box<1>(0, 1)))(0) == 1,
            "evicted windows");
  };
  return time_program(rounds * count, program, machine::simulated());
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

machine four_devices() {
  return machine::parse("sim:devices=4");
}

/// Each step updates a whole array on a device, and then the host reads another cell of it.
double probes(int steps) {
  const auto program = [=](runtime& rt) {
    const auto x = rt.create<int>(2 * steps);
    rt.fill(x.write(), 0);
    for (index_t i = 0; i < steps; ++i) {
      rt.single(x.rw(), [i](view<int> all) { all(2 * i) = 1; });
      require(rt.acquire(x.read(box<1>(2 * i, 2 * i + 1)))(2 * i) == 1, "probes");
    }
  };
  return time_program(steps, program, machine::simulated());
}

/// Each step lengthens an array, and fills the new tail.
double appends(int steps) {
  return time_program(steps, [=](runtime& rt) {
    auto x = rt.create<int>(0);
    for (index_t i = 0; i < steps; ++i) {
      x.resize(100 * (i + 1));
      rt.fill(x.write(box<1>(100 * i, 100 * (i + 1))), static_cast<int>(i));
    }
    require(rt.acquire(x.read())(100 * steps - 1) == steps - 1, "appends");
  });
}

/// A row-major triangle, filled column by column or row by row.
template <bool ByColumns>
double triangle(int order) {
  return time_program(order, [=](runtime& rt) {
    const auto x = rt.create<int>(order, order);
    for (index_t j = 0; j < order; ++j)
      rt.task(x.write(ByColumns ? box<2>({j, j}, {order, j + 1}) : box<2>({j, j}, {j + 1, order})),
              [](view<int, 2> line) { *line.data() = 1; });
    require(*rt.acquire(x.read(box<2>({order - 1, order - 1}, {order, order}))).data() == 1,
            "triangle");
  });
}

/// Boxes of 16 x 16 cells, anywhere in 1024 x 1024, each on any of four devices.
double random_boxes(int count) {
  const auto program = [=](runtime& rt) {
    const auto x = rt.create<int>(1024, 1024);
    rt.fill(x.write(), 0);
    std::mt19937 random(1);
    for (int task = 0; task < count; ++task) {
      const auto i = static_cast<index_t>(random() % 1008);
      const auto j = static_cast<index_t>(random() % 1008);
      rt.single(exec_place::device(task % 4), x.rw(box<2>({i, j}, {i + 16, j + 16})),
                [](view<int, 2> cells) { ++*cells.data(); });
    }
    index_t sum = 0;
    const auto all = rt.acquire(x.read());
    for (index_t i = 0; i < x.size(); ++i) sum += all(i / 1024, i % 1024);
    require(sum == count, "random boxes");
  };
  return time_program(count, program, four_devices(), count > 10'000 ? 1 : growth_repeats);
}

/// Each step writes one new cell.
double log_cells(int steps) {
  return time_program(steps, [=](runtime& rt) {
    const auto log = rt.create<int>(steps);
    for (int i = 0; i < steps; ++i) rt.fill(log.write(box<1>(i, i + 1)), i);
    require(rt.acquire(log.read())(steps - 1) == steps - 1, "log");
  });
}

/// Two loops with this many tiles, the second with halos.
double tiled_loops(int tiles) {
  const auto program = [=](runtime& rt) {
    const auto x = rt.create<int>(8 * tiles);
    const auto y = rt.create<int>(8 * tiles);
    rt.parallel_for(tiled(8), rt.all_devices(), x.bounds(), x.write(piece),
                    [](index_t i, view<int> out) { out(i) = 1; });
    rt.parallel_for(tiled(8), rt.all_devices(), x.bounds(), x.read(halo(1)), y.write(piece),
                    [](index_t i, view<const int> in, view<int> out) {
                      out(i) = in(i) + in(std::max<index_t>(i - 1, 0));
                    });
    require(rt.acquire(y.read())(8 * tiles - 1) == 2, "tiled loops");
  };
  return time_program(tiles, program, four_devices());
}

/// Guards of one array's cells, all alive at once.
double live_guards(int count) {
  const auto program = [=](runtime& rt) {
    const auto x = rt.create<int>(count);
    rt.fill(x.write().at(data_place::host()), 1);
    std::vector<guard<int>> guards;
    guards.reserve(count);
    for (index_t i = 0; i < count; ++i) guards.push_back(rt.acquire(x.rw(box<1>(i, i + 1))));
    require(guards.back()(count - 1) == 1, "live guards");
  };
  return time_program(count, program, machine::simulated());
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
  add_growth("evicted_windows", evicted_windows, 2000, 20'000);
  add_growth("more_threads", submitting_threads, 4, 40);
  add_growth("more_probes", probes, 1000, 10'000);
  add_growth("more_appends", appends, 300, 3000);
  add_growth("more_columns", triangle<true>, 200, 2000);
  add_growth("more_rows", triangle<false>, 200, 2000);
  add_growth("more_boxes", random_boxes, 1000, 10'000);
  // The first thousand boxes seldom meet, so they have less to move than any later ones.
  add_growth("yet_more_boxes", random_boxes, 10'000, 100'000);
  add_growth("longer_log", log_cells, 10'000, 100'000);
  add_growth("more_loop_tiles", tiled_loops, 1000, 10'000);
  add_growth("more_guards", live_guards, 3000, 30'000);
}

}  // namespace bench
