// A transpose and a row sum by teams, beside the same kernels by hand.
#include "placid_gpu_work.cuh"
#include "plain_cuda.cuh"

namespace bench::teams {

using namespace placid;

constexpr int side = 8192;
constexpr int tile_side = 32;
constexpr int threads = 256;
constexpr int rounds = 10;

struct number_cells {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<double, 2> a) const {
    a(i, j) = static_cast<double>(i * side + j);
  }
};

struct transpose_tile {
  PLACID_FUNCTION void operator()(team t, index_t i, index_t j, view<const double, 2> a,
                                  view<double, 2> b, view<double> tile) const {
    for (int k = t.rank(); k < tile_side * tile_side; k += t.size())
      tile(k + k / tile_side) = a(i * tile_side + k / tile_side, j * tile_side + k % tile_side);
    t.sync();
    for (int k = t.rank(); k < tile_side * tile_side; k += t.size()) {
      b(j * tile_side + k / tile_side, i * tile_side + k % tile_side) =
          tile(k % tile_side * (tile_side + 1) + k / tile_side);
    }
  }
};

struct sum_row {
  PLACID_FUNCTION void operator()(team t, index_t i, view<const double, 2> a,
                                  view<double, 2> sums) const {
    double own = 0;
    for (index_t j = t.rank(); j < a.extent(1); j += t.size()) own += a(i, j);
    const double all = t.reduce(own, op::sum);
    if (t.rank() == 0) sums(0, i) = all;
  }
};

/// Of the second cell of the result.
void check_result(bool transposes, double found) {
  require(found == (transposes ? side : (3.0 * side - 1) * side / 2), "the teams");
}

double time_teams(bool transposes) {
  runtime rt(machine::cuda(1));
  const auto a = rt.create<double>(side, side);
  const auto b = rt.create<double>(transposes ? side : 1, side);
  rt.parallel_for(a.bounds(), a.overwrite(), number_cells{});
  const box<2> tiles({0, 0}, {side / tile_side, side / tile_side});
  const double seconds = median_time(rounds, [&] {
    for (int i = 0; i < rounds; ++i) {
      transposes
          ? rt.team_for(tiles, team_size(threads), a.read(), b.overwrite(),
                        shared<double>(tile_side * (tile_side + 1)), transpose_tile{})
          : rt.team_for(box<1>(0, side), team_size(threads), a.read(), b.overwrite(), sum_row{});
    }
    rt.wait();
  });
  check_result(transposes, rt.acquire(b.read(box<2>({0, 1}, {1, 2})))(0, 1));
  return seconds;
}

__global__ void number_by_hand(double* a) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  a[i] = i;
}

__global__ void transpose_by_hand(const double* __restrict__ a, double* __restrict__ b) {
  __shared__ double tile[tile_side][tile_side + 1];
  const unsigned i = blockIdx.y * tile_side;
  const unsigned j = blockIdx.x * tile_side;
  for (unsigned k = 0; k < tile_side; k += threads / tile_side)
    tile[threadIdx.y + k][threadIdx.x] = a[(i + threadIdx.y + k) * side + j + threadIdx.x];
  __syncthreads();
  for (unsigned k = 0; k < tile_side; k += threads / tile_side)
    b[(j + threadIdx.y + k) * side + i + threadIdx.x] = tile[threadIdx.x][threadIdx.y + k];
}

__global__ void sum_row_by_hand(const double* __restrict__ a, double* __restrict__ sums) {
  __shared__ double of_warps[threads / 32];
  double own = 0;
  for (unsigned j = threadIdx.x; j < side; j += threads) own += a[blockIdx.x * side + j];
  for (int distance = 16; distance > 0; distance /= 2) own += __shfl_down_sync(~0U, own, distance);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = own;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < threads / 32; ++warp) own += of_warps[warp];
  sums[blockIdx.x] = own;
}

double time_by_hand(bool transposes) {
  const own_stream order;
  const auto a = on_device(side * side);
  const auto b = on_device(side * side);
  number_by_hand<<<side * side / threads, threads, 0, order>>>(a.get());
  const double seconds = order.time(rounds, [&] {
    if (!transposes) return sum_row_by_hand<<<side, threads, 0, order>>>(a.get(), b.get());
    transpose_by_hand<<<dim3(side / tile_side, side / tile_side),
                        dim3(tile_side, threads / tile_side), 0, order>>>(a.get(), b.get());
  });
  check_result(transposes, fetch(b.get() + 1));
  return seconds;
}

}  // namespace bench::teams

void bench::add_team_cases() {
  for (const bool transposes : {true, false}) {
    const std::string row = transposes ? "transpose" : "row_sum";
    add_case(row + "/placid", [=] { return teams::time_teams(transposes); });
    add_case(row + "/handwritten", [=] { return teams::time_by_hand(transposes); });
  }
}
