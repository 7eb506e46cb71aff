// On a real GPU: the virtual clock's prediction, and automatic placement beside named places.
#include <cstdio>
#include <placid/core.hpp>

#include "cholesky/tile_kernels.hpp"
#include "placid_gpu_work.cuh"

using namespace placid;
using cholesky::placement;

namespace bench {

namespace {

__global__ void add_one_to_each(double* cells) {
  cells[threadIdx.x] += 1;
}

template <int Devices, placement How>
double real_cholesky() {
  runtime rt = one_gpu(Devices);
  const cholesky::tiled_matrix a(rt, "A", matrix_order, tile_order, How);
  const auto factor = [&] {
    cholesky::factor(rt, a);
    rt.wait();
  };
  const double seconds = median_time(
      1, factor, [&] { generate_tiles(rt, a); }, cholesky_repeats);
  check_factor_of(rt, a);
  return seconds;
}

/// Each operation runs on 12 tiles, one after another.
std::vector<task_cost> measure_costs() {
  using cholesky::gpu;
  using tile_view = view<double, 2>;
  constexpr int tiles = 12;
  runtime rt = one_gpu(1);
  const cholesky::tiled_matrix a(rt, "A", (tiles + 1) * tile_order, tile_order, placement::cyclic);
  const logical_token turn = rt.token();
  const auto measure = [&](const char* name, bool is_diagonal, auto call) {
    const auto batch = [&] {
      for (int i = 1; i <= tiles; ++i) {
        rt.task(turn.rw(), a.cells.read(a.tile(0, 0)), a.cells.rw(a.tile(i, is_diagonal ? i : 0)),
                scratch<int>(1),
                [call](stream s, view<const double, 2> in, tile_view out, view<int> status) {
                  call(s.local<gpu>([s] { return gpu(s); }), in, out, status.data());
                });
      }
      rt.wait();
    };
    const double seconds = median_time(tiles, batch, [&] { generate_tiles(rt, a); });
    std::printf("%s takes %.0f us\n", name, seconds * 1e6);
    return task_cost{name, seconds};
  };
  using in = cholesky::input;
  using out = cholesky::output;
  return {measure("potrf", true, [](gpu& g, in, out c, int* status) { g.potrf(c, status); }),
          measure("trsm", false, [](gpu& g, in l, out c, int*) { g.trsm(l, c); }),
          measure("syrk", true, [](gpu& g, in l, out c, int*) { g.syrk(l, c); }),
          measure("gemm", false, [](gpu& g, in l, out c, int*) { g.gemm(l, l, c); })};
}

double predicted_cholesky() {
  machine where = machine::parse("sim:memory=80G,bodies=skip");
  where.clock->costs = measure_costs();
  runtime rt(where);
  const cholesky::tiled_matrix a(rt, "A", matrix_order, tile_order);
  generate_tiles(rt, a);
  const double start = rt.seconds();
  cholesky::factor(rt, a);
  rt.wait();
  return rt.seconds() - start;
}

/// Small kernels that each update one of 64 arrays, which start out dealt over 8 logical devices.
template <bool Automatic>
double small_kernels() {
  constexpr int devices = 8;
  constexpr int updates = 64 * 400;
  runtime rt = one_gpu(devices);
  std::vector<logical_data<double>> x;
  for (int i = 0; i < 64; ++i)
    rt.fill(x.emplace_back(rt.create<double>(256)).write().at(data_place::device(i % devices)),
            0.0);
  double expected = 0;
  const auto batch = [&] {
    for (int i = 0; i < updates; ++i) {
      rt.task(
          Automatic ? exec_place::device_auto() : exec_place::device(i % devices), x[i % 64].rw(),
          [](stream s, view<double> cells) { add_one_to_each<<<1, 256, 0, s>>>(cells.data()); });
    }
    rt.wait();
    expected += updates / 64.0;
  };
  const double seconds = median_time(updates, batch, {}, 5);
  require(rt.acquire(x.back().read())(255) == expected, "small kernels");
  return seconds;
}

}  // namespace

void add_placement_gpu_cases() {
  add_case("prediction/placid", predicted_cholesky);
  add_case("prediction/real", real_cholesky<1, placement::automatic>);
  add_case("auto_shared/placid", real_cholesky<4, placement::automatic>);
  add_case("auto_shared/cyclic", real_cholesky<4, placement::cyclic>);
  add_case("auto_kernels/placid", small_kernels<true>);
  add_case("auto_kernels/named", small_kernels<false>);
}

}  // namespace bench
