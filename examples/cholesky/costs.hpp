// What the tile operations cost, for a machine with a virtual clock.
#pragma once

#include <cmath>
#include <placid/core.hpp>
#include <vector>

namespace cholesky {

/// Each ran alone on an H100, on tiles of 2048. Other sizes are scaled by their arithmetic, which
/// flatters small tiles.
inline std::vector<placid::task_cost> costs_on_h100(placid::index_t tile) {
  const double scale = std::pow(static_cast<double>(tile) / 2048, 3);
  return {{"potrf", 855e-6 * scale},
          {"trsm", 557e-6 * scale},
          {"syrk", 164e-6 * scale},
          {"gemm", 298e-6 * scale}};
}

}  // namespace cholesky
