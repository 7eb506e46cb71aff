// The GPU cases, in plain CUDA.
#include "cholesky/tile_kernels.hpp"
#include "plain_cuda.cuh"

namespace bench {

namespace {

__global__ void triad_pairs(const double2* __restrict__ a, const double2* __restrict__ b,
                            double2* __restrict__ c) {
  const index_t i = blockIdx.x * index_t{256} + threadIdx.x;
  const double2 x = a[i];
  const double2 y = b[i];
  c[i] = {triad(x.x, y.x), triad(x.y, y.y)};
}

constexpr int planes = 4;  // the fastest of 1, 4, 8 and 16, in blocks 32 to 256 wide

/// Each thread walks through a few planes, and keeps the cells above and below in registers.
__global__ void smooth_planes(const double* __restrict__ a, double* __restrict__ b) {
  const int k = blockIdx.x * blockDim.x + threadIdx.x;
  const int j = 1 + blockIdx.y * blockDim.y + threadIdx.y;
  const int first = 1 + blockIdx.z * planes;
  if (k < 1 || k >= cube - 1 || j >= cube - 1) return;
  int at = (first * cube + j) * cube + k;
  double below = a[at - cube * cube];
  double centre = a[at];
#pragma unroll
  for (int i = first; i < first + planes; ++i, at += cube * cube) {
    if (i >= cube - 1) break;
    const double above = a[at + cube * cube];
    b[at] = smooth(centre, below + above + a[at - cube] + a[at + cube] + a[at - 1] + a[at + 1]);
    below = centre;
    centre = above;
  }
}

double plain_kernel_chain() {
  const own_stream order;
  return order.time(small_tasks, [&] { launch_empty(order); });
}

double plain_round_trip() {
  const own_stream order;
  const std::size_t bytes = small_cells * sizeof(double);
  const auto cells = on_device(small_cells);
  const auto mirror = pinned(small_cells);
  check(cudaMemsetAsync(cells.get(), 0, bytes, order));
  double expected = 0;
  const double seconds = order.time(round_trips, [&] {
    launch_increment(order, cells.get());
    check(cudaMemcpyAsync(mirror.get(), cells.get(), bytes, cudaMemcpyDeviceToHost, order));
    check(cudaStreamSynchronize(order));
    for (int i = 0; i < small_cells; ++i) mirror[i] += 1;
    check(cudaMemcpyAsync(cells.get(), mirror.get(), bytes, cudaMemcpyHostToDevice, order));
    expected += 2;
  });
  require(fetch(cells.get()) == expected, "round trips");
  return seconds;
}

double plain_triad_loop() {
  const own_stream order;
  const auto a = on_device(large_cells);
  const auto b = on_device(large_cells);
  const auto c = on_device(large_cells);
  launch_samples(order, a.get(), 0);
  launch_samples(order, b.get(), 1);
  const auto pairs = [](const auto& cells) { return reinterpret_cast<double2*>(cells.get()); };
  const double seconds = order.time(sweeps, [&] {
    triad_pairs<<<large_cells / 512, 256, 0, order>>>(pairs(a), pairs(b), pairs(c));
  });
  check_triad([&](index_t i) { return fetch(&c[i]); });
  return seconds;
}

/// It reads and writes as many bytes as a dot product reads.
double device_copy() {
  const own_stream order;
  const auto a = on_device(large_cells);
  const auto b = on_device(large_cells);
  launch_samples(order, a.get(), 0);
  const double seconds = order.time(sweeps, [&] {
    check(cudaMemcpyAsync(b.get(), a.get(), large_cells * sizeof(double), cudaMemcpyDeviceToDevice,
                          order));
  });
  require(fetch(&b[large_cells - 1]) == sample(large_cells - 1), "copy");
  return seconds;
}

double plain_stencil_loop() {
  const own_stream order;
  const auto u = on_device(large_cells);
  const auto v = on_device(large_cells);
  launch_samples(order, u.get(), 0);
  const double seconds = order.time(sweeps, [&] {
    smooth_planes<<<dim3(cube / 64, cube / 4, cube / planes), dim3(64, 4), 0, order>>>(u.get(),
                                                                                       v.get());
  });
  check_smoothing([&](index_t i) { return fetch(&v[i]); });
  return seconds;
}

/// The floor of a sweep: what does not fit goes up and comes down, both at once.
double link_floor() {
  constexpr std::size_t bytes = sweep_bytes - sweep_budget;
  const own_stream up;
  const own_stream down;
  const auto device = on_device<char>(2 * bytes);
  const auto host = pinned<char>(2 * bytes);
  host[bytes - 1] = 'u';
  check(cudaMemsetAsync(&device[bytes], 'd', bytes, down));
  const double seconds = down.time(1, [&] {
    check(cudaMemcpyAsync(&device[0], &host[0], bytes, cudaMemcpyHostToDevice, up));
    check(cudaMemcpyAsync(&host[bytes], &device[bytes], bytes, cudaMemcpyDeviceToHost, down));
    check(cudaStreamSynchronize(up));
  });
  require(fetch(&device[bytes - 1]) == 'u' && host[2 * bytes - 1] == 'd', "the copies");
  return seconds;
}

double one_cusolver_call() {
  const own_stream order;
  constexpr int n = matrix_order;
  const auto a = on_device(matrix_order * matrix_order);
  const auto status = on_device<int>(1);
  cholesky::gpu library(order);
  const auto generate = [&] {
    launch_generate(order, a.get(), n, 0, 0);
    check(cudaStreamSynchronize(order));
  };
  const auto factor = [&] {
    library.potrf({a.get(), n, n, n}, status.get());
    check(cudaStreamSynchronize(order));
  };
  const double seconds = median_time(1, factor, generate, cholesky_repeats);
  require(fetch(status.get()) == 0, "cuSOLVER's status");
  check_factor([&](index_t i) {
    std::vector<double> row(i + 1);
    check(cudaMemcpy2D(row.data(), sizeof(double), &a[i], n * sizeof(double), sizeof(double), i + 1,
                       cudaMemcpyDeviceToHost));
    return row;
  });
  return seconds;
}

}  // namespace

void add_handwritten_cases() {
  add_case("kernel_chain/handwritten", plain_kernel_chain);
  add_case("round_trip/handwritten", plain_round_trip);
  add_case("triad/handwritten", plain_triad_loop);
  add_case("stencil_3d/handwritten", plain_stencil_loop);
  add_case("dot/copy", device_copy);
  add_case("cholesky/handwritten", one_cusolver_call);
  add_case("sweep/link", link_floor);
}

}  // namespace bench
