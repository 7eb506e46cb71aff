// What submitting costs, on few and on many simulated devices.
#include <placid/core.hpp>
#include <semaphore>

#include "measure.hpp"

using namespace placid;

namespace bench {

namespace {

constexpr index_t side = 16;       // of each place's piece
constexpr int place_steps = 1024;  // in a batch, which the backlog has room for

/// Periodic, so that every place has two neighbours. With Issues, the operations go to the
/// simulated driver as they are submitted; without, a host task holds them back until the clock has
/// stopped.
template <int Devices, bool Issues, bool Caches = false>
double submit_per_place(int loops = place_steps / Devices) {
  // The backlog has room for a whole batch, even if that is planned.
  runtime rt(machine::simulated(Devices), {.backlog = Caches ? 1U << 17 : runtime_options{}.backlog,
                                           .automatic_replay = Caches});
  const exec_place_grid grid = rt.all_devices();
  auto u = rt.create<double>(side * Devices, side);
  auto v = rt.create<double>(side * Devices, side);
  rt.fill(u.write(), 0.0);
  const logical_token turn = rt.token();
  std::binary_semaphore release(0);
  double steps = 0;
  const auto finish = [&] {
    if (!Issues && steps > 0) release.release();
    rt.wait();
  };
  const auto submit = [&](int count) {
    for (int i = 0; i < count; ++i, ++steps, std::swap(u, v)) {
      rt.parallel_for(grid, u.bounds(), turn.read(), u.read(halo({1, 0}).periodic()),
                      v.write(piece),
                      [](index_t row, index_t j, view<const double, 2> a, view<double, 2> b) {
                        b(row, j) = 1 + (a(row - 1, j) + a(row + 1, j)) / 2;
                      });
    }
  };
  const auto reset = [&] {
    finish();
    if (Issues) return;
    rt.task(turn.rw(), [&release] { release.acquire(); });
    // Right behind a host task, steps would not be cached.
    rt.task(turn.rw(), [](stream /*unused*/) {});
    // The first steps after those tasks are not steady: they look at every piece.
    if (Caches) submit(loops / 2);
  };
  const double seconds = median_time(
      loops * Devices, [&] { submit(loops); }, reset);
  finish();
  require(rt.acquire(u.read())(0, 0) == steps, "stencil");
  return seconds;
}

/// Recording a ring of tasks over 32 devices, and replaying it once.
template <int Tasks>
double record_and_replay() {
  constexpr int devices = 32;
  runtime rt(machine::simulated(devices));
  std::vector<logical_data<double, 0>> x(devices);
  for (auto& each : x) rt.fill((each = rt.create<double>()).write(), 0.0);
  double expected = 0;
  const auto ring = [&] {
    for (int i = 0; i < Tasks; ++i) {
      rt.single(exec_place::device(i % devices), x[(i + devices - 1) % devices].read(),
                x[i % devices].write(),
                [](view<const double, 0> from, view<double, 0> to) { to() = from() + 1; });
    }
  };
  const auto batch = [&] {
    rt.record(ring).replay();
    rt.wait();
    expected += Tasks;
  };
  const double seconds = median_time(Tasks, batch, {}, 5);
  require(rt.get(x.back()) == expected, "ring");
  return seconds;
}

}  // namespace

void add_grid_cases() {
  add_case("plan_place/placid", [] { return submit_per_place<64, false>(); });
  add_case("plan_place/two_devices", [] { return submit_per_place<2, false>(); });
  add_case("submit_place/placid", [] { return submit_per_place<64, true>(); });
  add_case("submit_place/two_devices", [] { return submit_per_place<2, true>(); });
  add_case("steady_loop/placid", [] { return 64 * submit_per_place<64, false, true>(256); });
  add_case("steady_loop/one_place", [] { return submit_per_place<1, false, true>(256); });
  add_case("long_recording/placid", record_and_replay<10'240>);
  add_case("long_recording/short", record_and_replay<1024>);
}

}  // namespace bench
