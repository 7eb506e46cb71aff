// Replay, beside hand-built graphs, plain launches, and Placid with automatic replay off.
#include <placid/core.hpp>
#include <random>

#include "plain_cuda.cuh"

using namespace placid;

namespace bench {

namespace {

constexpr int chain_length = 512;
constexpr int chain_rounds = 16;
constexpr int loop_cells = 1024;

using cells_in = view<const double>;
using cells_out = view<double>;

runtime on_one_gpu(bool replays = true) {
  check(cudaSetDevice(0));
  return runtime(machine{.type = machine::kind::cuda, .gpus = {0}}, {.automatic_replay = replays});
}

std::vector<logical_data<double>> ones(runtime& rt, int count, index_t cells) {
  std::vector<logical_data<double>> arrays(count);
  for (auto& each : arrays) rt.fill((each = rt.create<double>(cells)).write(), 1.0);
  return arrays;
}

double recorded_chain() {
  runtime rt = on_one_gpu();
  const auto x = ones(rt, 1, small_cells)[0];
  const recording chain = rt.record([&] {
    for (int i = 0; i < chain_length; ++i)
      rt.task(x.rw(), [](stream s, cells_out cells) { launch_increment(s, cells.data()); });
  });
  double expected = 1;
  const double seconds = median_time(chain_length * chain_rounds, [&] {
    for (int i = 0; i < chain_rounds; ++i) chain.replay();
    expected += chain_length * chain_rounds;
    rt.wait();
  });
  require(rt.acquire(x.read())(0) == expected, "recorded chain");
  return seconds;
}

double handbuilt_chain() {
  const own_stream order;
  const auto x = on_device(small_cells);
  check(cudaMemsetAsync(x.get(), 0, small_cells * sizeof(double), order));
  const own_graph chain(order, [&] {
    for (int i = 0; i < chain_length; ++i) launch_increment(order, x.get());
  });
  double expected = 0;
  const double seconds = order.time(chain_rounds, [&] {
    chain.launch(order);
    expected += chain_length;
  });
  require(fetch(x.get()) == expected, "hand-built chain");
  return seconds / chain_length;
}

__global__ void add_step(const double* from, double* to, double step) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  to[i] = from[i] + step;
}

/// Two buffers swap, and each step has another number to add.
template <bool Describes>
double time_loop() {
  runtime rt = on_one_gpu();
  auto x = ones(rt, 2, loop_cells);
  double step = 0;
  const double seconds = median_time(small_tasks, [&] {
    for (int i = 0; i < small_tasks; ++i, std::swap(x[0], x[1])) {
      const double added = ++step;
      const auto describe = [added](cells_in from, cells_out to) {
        return kernel_call(add_step, {loop_cells / 256, 256}, from.data(), to.data(), added);
      };
      if (Describes) {
        rt.task(x[0].read(), x[1].write(), kernel_task{describe});
      } else {
        rt.parallel_for(
            x[0].bounds(), x[0].read(), x[1].write(),
            PLACID_LAMBDA(index_t k, cells_in from, cells_out to) { to(k) = from(k) + added; });
      }
    }
    rt.wait();
  });
  require(rt.acquire(x[0].read())(5) == 1 + step * (step + 1) / 2, "time loop");
  return seconds;
}

double plain_time_loop() {
  const own_stream order;
  auto from = on_device(loop_cells);
  auto to = on_device(loop_cells);
  check(cudaMemsetAsync(from.get(), 0, loop_cells * sizeof(double), order));
  double step = 0;
  const double seconds = order.time(small_tasks, [&] {
    add_step<<<loop_cells / 256, 256, 0, order>>>(from.get(), to.get(), ++step);
    std::swap(from, to);
  });
  require(fetch(from.get()) == step * (step + 1) / 2, "plain time loop");
  return seconds;
}

/// The least of its inputs plus one, after some dependent arithmetic.
struct next_level {
  int spins;

  PLACID_FUNCTION void operator()(index_t i, cells_in a, cells_in b, cells_out to) const {
    double level = fmin(a(i), b(i));
    for (int k = 0; k < spins; ++k) level = fmax(level * 0.5, level);
    to(i) = level + 1;
  }
};

/// Each task reads two arrays and writes a third, as choose(task) says.
template <class Choose>
double time_levels(bool replays, int tasks, int spins, Choose choose) {
  runtime rt = on_one_gpu(replays);
  const auto x = ones(rt, 2 * columns, loop_cells);
  std::vector<double> levels(x.size(), 1);
  const double seconds = median_time(tasks, [&] {
    for (int task = 0; task < tasks; ++task) {
      const auto [a, b, to] = choose(task);
      rt.parallel_for(x[to].bounds(), x[a].read(), x[b].read(), x[to].write(), next_level{spins});
      levels[to] = std::min(levels[a], levels[b]) + 1;
    }
    rt.wait();
  });
  for (std::size_t i = 0; i < x.size(); ++i)
    require(rt.acquire(x[i].read())(0) == levels[i], "levels");
  return seconds;
}

template <bool Replays>
double never_repeats() {
  std::minstd_rand random(1);
  return time_levels(Replays, small_tasks, 0, [&](int /*task*/) {
    const auto any = [&] { return 1 + random() % (2 * columns - 1); };
    const std::size_t to = random() % (2 * columns);
    return std::array{(to + any()) % (2 * columns), (to + any()) % (2 * columns), to};
  });
}

/// A stencil of kernels that touch little, and each take tens of microseconds.
template <bool Replays>
double long_kernels() {
  return time_levels(Replays, 1024, 5000, [](int task) {
    const int from = task / columns % 2 * columns;
    return std::array{from + task % columns, from + (task + 1) % columns,
                      (task + columns) % (2 * columns)};
  });
}

template <bool OnDevice>
double flag_loop() {
  constexpr int rounds = 4000;
  runtime rt = on_one_gpu();
  const auto left = rt.create<int>();
  const auto count_down = PLACID_LAMBDA(view<int, 0> count) {
    --count();
  };
  const auto round = [&] { rt.single(left.rw(), count_down); };
  return median_time(rounds, [&] {
    rt.fill(left.write(), rounds);
    index_t ran = OnDevice ? rt.repeat_while(left, round) : 0;
    for (; rt.get(left) != 0; ++ran) round();
    require(ran == rounds, "rounds");
  });
}

}  // namespace

void add_replay_cases() {
  add_case("recorded_chain/placid", recorded_chain);
  add_case("recorded_chain/handwritten", handbuilt_chain);
  add_case("time_loop/placid", time_loop<false>);
  add_case("time_loop/handwritten", plain_time_loop);
  add_case("kernel_tasks/placid", time_loop<true>);
  add_case("kernel_tasks/handwritten", plain_time_loop);
  add_case("never_repeats/placid", never_repeats<true>);
  add_case("never_repeats/replay_off", never_repeats<false>);
  add_case("long_kernels/placid", long_kernels<true>);
  add_case("long_kernels/replay_off", long_kernels<false>);
  add_case("flag_loop/placid", flag_loop<true>);
  add_case("flag_loop/get", flag_loop<false>);
}

}  // namespace bench
