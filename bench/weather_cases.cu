// The weather example's time loop, beside the same stages launched by hand, or as a graph built by
// hand.
#include "plain_cuda.cuh"
#include "weather/atmosphere.hpp"

using namespace weather;

namespace bench {

namespace {

constexpr int nx = 200;
constexpr int nz = 100;
constexpr int weather_steps = 600;  // in a batch
constexpr double dx = width / nx;
constexpr double dz = height / nz;

/// The largest upward momentum after all the batches, as Placid's model finds it with replay off.
double reference_max_w() {
  static const double found = [] {
    placid::runtime rt(placid::machine::cuda(1), {.automatic_replay = false});
    atmosphere air(rt, rt.all_devices(), scenario::thermal, nx, nz);
    median_time(1, [&] {
      for (int i = 0; i < weather_steps; ++i) air.step(air.step_length());
    });
    return air.diagnose().max_w;
  }();
  return found;
}

template <bool Replays>
double placid_weather() {
  check(cudaSetDevice(0));
  placid::runtime rt(placid::machine::cuda(1), {.automatic_replay = Replays});
  atmosphere air(rt, rt.all_devices(), scenario::thermal, nx, nz);
  const double seconds = median_time(weather_steps, [&] {
    for (int i = 0; i < weather_steps; ++i) air.step(air.step_length());
    rt.wait();
  });
  require(air.diagnose().max_w == reference_max_w(), "weather");
  return seconds;
}

/// It wraps its own indices, so it needs no halo.
template <bool Vertical>
__global__ void plain_stage(stage<Vertical> physics, const resting* __restrict__ rest,
                            const state* __restrict__ q, const state* __restrict__ base,
                            state* __restrict__ next) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int j = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  if (i >= nx || j >= nz) return;
  const auto cell_at = [=](index_t row, index_t column) -> const state& {
    return q[static_cast<int>(row) * nx + (static_cast<int>(column) + nx) % nx];
  };
  const auto level = [=](index_t k) -> const resting& { return rest[k]; };
  next[j * nx + i] = base[j * nx + i] + physics.change(j, i, level, cell_at);
}

template <bool AsGraph>
double plain_weather() {
  std::vector<resting> levels(level_of_floor(nz + reach));
  for (index_t k = 0; k < std::ssize(levels); ++k)
    levels[k] = resting::at(static_cast<double>(k - level_of_floor(0)) * dz / 2);
  std::vector<state> cells(nx * nz);
  for (int k = 0; k < nx * nz; ++k) cells[k] = start{scenario::thermal, dx, dz}.at(k / nx, k % nx);
  const std::size_t bytes = cells.size() * sizeof(state);
  const auto rest = on_device<resting>(std::ssize(levels));
  auto q = on_device<state>(nx * nz);
  auto first = on_device<state>(nx * nz);
  const auto second = on_device<state>(nx * nz);
  check(cudaMemcpy(rest.get(), levels.data(), levels.size() * sizeof(resting), cudaMemcpyDefault));
  check(cudaMemcpy(q.get(), cells.data(), bytes, cudaMemcpyDefault));
  check(cudaDeviceSynchronize());

  const own_stream order;
  const auto sweep = [&]<bool Vertical>(std::bool_constant<Vertical>) {
    const auto run = [&](const state* from, state* to, double fraction) {
      plain_stage<Vertical><<<dim3((nx + 31) / 32, nz / 4), dim3(32, 4), 0, order>>>(
          {longest_step(dx, dz) / fraction, Vertical ? dz : dx, nz}, rest.get(), from, q.get(), to);
    };
    run(q.get(), first.get(), 3);
    run(first.get(), second.get(), 2);
    run(second.get(), first.get(), 1);
    std::swap(q, first);
  };
  bool starts_across = false;
  const auto step = [&] {
    starts_across = !starts_across;
    if (starts_across) sweep(std::false_type{});
    sweep(std::true_type{});
    if (!starts_across) sweep(std::false_type{});
  };
  constexpr int run_length = 10;
  const auto some_steps = [&] {
    for (int i = 0; i < run_length; ++i) step();
  };
  const own_graph graph(order, some_steps);
  const double seconds = order.time(weather_steps / run_length, [&] {
    AsGraph ? graph.launch(order) : some_steps();
  }) / run_length;
  check(cudaMemcpy(cells.data(), q.get(), bytes, cudaMemcpyDefault));
  double max_w = 0;
  for (const state& each : cells) max_w = std::max(max_w, std::abs(each.upward));
  require(std::abs(max_w / reference_max_w() - 1) < 1e-4, "plain weather");
  return seconds;
}

}  // namespace

void add_weather_cases() {
  add_case("weather/placid", placid_weather<true>);
  add_case("weather/replay_off", placid_weather<false>);
  add_case("weather/handwritten", plain_weather<false>);
  add_case("weather/own_graph", plain_weather<true>);
}

}  // namespace bench
