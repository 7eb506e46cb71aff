// A square matrix as one Placid array, used tile by tile.
#pragma once

#include <algorithm>
#include <cstdint>
#include <placid/core.hpp>
#include <string_view>

namespace cholesky {

using placid::index_t;

enum class placement : std::uint8_t {
  automatic,  // the runtime chooses, for each task
  cyclic,     // by hand: block-cyclic over the devices, in two dimensions
};

/// Only the tiles on and below the diagonal are ever used, so only those take memory.
class tiled_matrix {
public:
  tiled_matrix(placid::runtime& rt, std::string_view name, index_t n, index_t tile_size,
               placement how = placement::automatic)
      : cells(rt.create<double>(placid::column_major, n, n).named(name)),
        n_(n),
        tile_size_(std::min(tile_size, n)),
        how_(how),
        devices_(rt.device_count()) {
    for (int rows = 1; rows * rows <= devices_; ++rows) {
      if (devices_ % rows == 0) device_rows_ = rows;
    }
  }

  [[nodiscard]] index_t size() const { return n_; }
  /// Along one side. The last ones may be smaller than the rest.
  [[nodiscard]] int tiles() const { return static_cast<int>((n_ - 1) / tile_size_ + 1); }

  [[nodiscard]] placid::box<2> tile(int i, int j) const {
    return {{i * tile_size_, j * tile_size_},
            {std::min((i + 1) * tile_size_, n_), std::min((j + 1) * tile_size_, n_)}};
  }

  /// Where the tasks that write a tile run.
  [[nodiscard]] placid::exec_place owner(int i, int j) const {
    if (devices_ == 0) return placid::exec_place::host();
    if (how_ == placement::automatic) return placid::exec_place::device_auto();
    return placid::exec_place::device(i % device_rows_ +
                                      j % (devices_ / device_rows_) * device_rows_);
  }

  template <class Action>
  void for_each_lower_tile(Action action) const {
    for (int j = 0; j < tiles(); ++j) {
      for (int i = j; i < tiles(); ++i) action(i, j);
    }
  }

  placid::logical_data<double, 2> cells;

private:
  index_t n_;
  index_t tile_size_;
  placement how_;
  int devices_;
  int device_rows_ = 1;
};

/// A symmetric matrix of scattered values in [-0.5, 0.5), made positive definite by its diagonal.
PLACID_FUNCTION inline double generated_entry(index_t n, index_t i, index_t j) {
  if (i == j) return static_cast<double>(n);
  auto bits = static_cast<std::uint64_t>(i < j ? i * n + j : j * n + i) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 32U)) * 0xD6E8FEB86659FD93U;
  return static_cast<double>(bits >> 11U) * 0x1p-53 - 0.5;
}

/// Both submit the same tasks with the same dependencies, so they give the same bits.
enum class loop_order : std::uint8_t {
  left_looking,   // a column takes all its updates together, so it is written back at most once
  right_looking,  // a finished column updates all the rest at once
};

/// Submits the factorisation A = L Lᵀ, in place. If A is not positive definite, the next wait
/// throws a task_error that names the pivot.
void factor(placid::runtime& rt, const tiled_matrix& a,
            loop_order order = loop_order::left_looking);

/// Submits tile (i, j) of c -= (tile (i, k) of l) (tile (j, k) of l)ᵀ.
void subtract_product(placid::runtime& rt, const tiled_matrix& l, const tiled_matrix& c, int i,
                      int j, int k, int priority);

/// Submits the copy of each lower tile, to its owner.
void copy_tiles(placid::runtime& rt, const tiled_matrix& from, const tiled_matrix& to);

/// Takes host memory for each lower tile now. Pinning it is several times slower than the link, so
/// it would otherwise hold up each tile's first eviction.
void reserve_at_host(placid::runtime& rt, const tiled_matrix& a);

/// |A - L Lᵀ| / (n eps |A|) in the 1-norm, as LAPACK's tests take it. It overwrites `a`.
double residual(placid::runtime& rt, const tiled_matrix& a, const tiled_matrix& l);

}  // namespace cholesky
