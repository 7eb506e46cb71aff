// Host tasks, through Placid and through OpenMP.
#include <unistd.h>

#include <filesystem>
#include <placid/core.hpp>

#include "host_stencil.hpp"

using namespace placid;

namespace bench {

namespace {

constexpr double stencil_tasks = host_stencil::width * host_stencil::steps;

template <bool Replays>
double placid_stencil(const observation& observe = {}) {
  host_stencil stencil;
  double seconds = 0;
  {
    runtime rt(machine::host(), {.observe = observe});
    std::array<std::vector<logical_data<std::uint64_t, 0>>, 2> rows;
    for (int row = 0; row < 2; ++row) {
      for (auto& cell : stencil.rows[row]) rows[row].push_back(rt.adopt(&cell.value));
    }
    using in = view<const std::uint64_t, 0>;
    const auto submit = [&](int from, int to, int left, int i, int right) {
      rt.task(rows[from][left].read(), rows[from][i].read(), rows[from][right].read(),
              rows[to][i].write(), [](in a, in b, in c, view<std::uint64_t, 0> out) {
                out() = host_stencil::update(a(), b(), c());
              });
    };
    constexpr int width = host_stencil::width;
    const recording two_steps = rt.record([&] {
      for (int i = 0; i < 2 * width; ++i)
        submit(i / width, 1 - i / width, (i + width - 1) % width, i % width, (i + 1) % width);
    });
    seconds = median_time(stencil_tasks, [&] {
      if (Replays) {
        ++stencil.batches;
        two_steps.replay(host_stencil::steps / 2);
      } else {
        stencil.for_each_task(submit);
      }
      rt.wait();
      if (observe.profile) (void)rt.stats();
    });
  }
  stencil.check();
  return seconds;
}

/// A submitter can get only a few thousand tasks ahead of the file, so writing it is on the clock.
double traced_stencil() {
  const auto folder =
      std::filesystem::temp_directory_path() / ("placid-bench-" + std::to_string(getpid()));
  std::filesystem::create_directory(folder);
  const double seconds = placid_stencil<false>({.trace = folder / "run.json"});
  std::filesystem::remove_all(folder);
  return seconds;
}

double openmp_stencil() {
  host_stencil stencil;
  const double seconds = median_time(stencil_tasks, [&] {
#pragma omp parallel
#pragma omp single
    stencil.for_each_task([&](int from, int to, int left, int i, int right) {
      const std::uint64_t* a = &stencil.rows[from][left].value;
      const std::uint64_t* b = &stencil.rows[from][i].value;
      const std::uint64_t* c = &stencil.rows[from][right].value;
      std::uint64_t* out = &stencil.rows[to][i].value;
#pragma omp task firstprivate(a, b, c, out) depend(in : *a, *b, *c) depend(out : *out)
      *out = host_stencil::update(*a, *b, *c);
    });
  });
  stencil.check();
  return seconds;
}

}  // namespace

void add_host_cases() {
  for (const char* name :
       {"host_stencil/placid", "host_replay/submitted", "traced/off", "profiled/off"})
    add_case(name, [] { return placid_stencil<false>(); });
  add_case("host_replay/placid", [] { return placid_stencil<true>(); });
  add_case("traced/placid", traced_stencil);
  add_case("profiled/placid", [] { return placid_stencil<false>({.profile = true}); });
  add_case("host_stencil/openmp", openmp_stencil);
}

}  // namespace bench
