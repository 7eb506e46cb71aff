// Prints the microseconds for each of many small tasks. against.sh builds it for two revisions.
#include <algorithm>
#include <array>
#include <cstdio>
#include <latch>
#include <placid/core.hpp>
#include <vector>

using namespace placid;

int main() try {
  constexpr int tasks = 500;
  constexpr int batches = 2000;
  runtime rt(machine::host(), {.host_threads = 1});
  const std::array arrays{rt.create<int>(), rt.create<int>(), rt.create<int>()};
  for (const auto& each : arrays) rt.fill(each.write(), 1);
  std::vector<double> times;
  for (int batch = 0; batch < batches; ++batch) {
    // The pool's thread runs the whole batch once it is submitted. Otherwise this would time how
    // often that thread is woken, and which thread gets to run the tasks.
    std::latch started(1);
    std::latch submitted(1);
    rt.task(arrays[2].rw(), [&](view<int, 0>) {
      started.count_down();
      submitted.wait();
    });
    started.wait();
    const double start = rt.seconds();
    for (int i = 0; i < tasks; ++i) {
      rt.task(arrays[0].read(), arrays[1].read(), arrays[2].rw(),
              [](view<const int, 0> a, view<const int, 0> b, view<int, 0> c) { c() += a() * b(); });
    }
    submitted.count_down();
    rt.wait();
    times.push_back(rt.seconds() - start);
  }
  std::ranges::sort(times);
  std::printf("%.4f\n", times[batches / 2] / tasks * 1e6);
  return rt.get(arrays[2]) == 1 + batches * tasks ? 0 : 1;
} catch (const std::exception& problem) {
  (void)std::fprintf(stderr, "plain_tasks: %s\n", problem.what());
  return 1;
}
