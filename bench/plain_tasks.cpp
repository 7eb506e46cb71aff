// Prints the microseconds for each of many small tasks. against.sh builds it for two revisions.
#include <algorithm>
#include <array>
#include <cstdio>
#include <placid/placid.hpp>

using namespace placid;

int main() try {
  constexpr int tasks = 100'000;
  runtime rt(machine::host(), {.host_threads = 1, .backlog = 256});
  const std::array arrays{rt.create<int>(), rt.create<int>(), rt.create<int>()};
  for (const auto& each : arrays) rt.fill(each.write(), 1);
  double least = 1e9;
  for (int batch = 0; batch < 9; ++batch) {
    const double start = rt.seconds();
    for (int i = 0; i < tasks; ++i) {
      rt.task(arrays[0].read(), arrays[1].read(), arrays[2].rw(),
              [](view<const int, 0> a, view<const int, 0> b, view<int, 0> c) { c() += a() * b(); });
    }
    rt.wait();
    least = std::min(least, rt.seconds() - start);
  }
  std::printf("%.4f\n", least / tasks * 1e6);
  return rt.get(arrays[2]) == 1 + 9 * tasks ? 0 : 1;
} catch (const std::exception& problem) {
  (void)std::fprintf(stderr, "plain_tasks: %s\n", problem.what());
  return 1;
}
