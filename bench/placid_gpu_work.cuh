// What the GPU cases that go through Placid share.
#pragma once

#include <placid/core.hpp>

#include "gpu_work.cuh"

namespace bench {

inline placid::runtime one_gpu(int devices = 1) {
  check(cudaSetDevice(0));  // as on the threads of the baselines
  return placid::runtime(
      placid::machine{.type = placid::machine::kind::cuda, .devices = devices, .gpus = {0}});
}

[[maybe_unused]] static void generate_tiles(placid::runtime& rt, const cholesky::tiled_matrix& a) {
  a.for_each_lower_tile([&](int i, int j) {
    rt.task(a.owner(i, j), a.cells.write(a.tile(i, j)),
            [n = a.size()](placid::stream s, placid::view<double, 2> tile) {
              require(tile.stride(1) == tile_order, "a tile's stride");
              launch_generate(s, tile.data(), tile_order, tile.bounds().lo[0], tile.bounds().lo[1],
                              n);
            });
  });
  rt.wait();
}

inline void check_factor_of(placid::runtime& rt, const cholesky::tiled_matrix& a) {
  const auto row_of_factor = [&](index_t i) {
    const auto cells = rt.acquire(a.cells.read(placid::box<2>({i, 0}, {i + 1, i + 1})));
    std::vector<double> row;
    for (index_t k = 0; k <= i; ++k) row.push_back(cells(i, k));
    return row;
  };
  check_factor(row_of_factor, a.size());
}

}  // namespace bench
