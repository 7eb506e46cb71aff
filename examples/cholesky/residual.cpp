// Checks a factorisation, with tasks on the same tiles.
#include <cmath>
#include <limits>

#include "tiled_matrix.hpp"

using namespace placid;

namespace cholesky {

namespace {

/// Adds the magnitudes along each column of a tile, or along each row, to that line's sum.
struct add_magnitudes {
  bool along_rows;

  PLACID_FUNCTION void operator()(index_t line, view<const double, 2> tile,
                                  view<double> sums) const {
    const int across = along_rows ? 1 : 0;
    double sum = 0;
    for (index_t k = tile.bounds().lo[across]; k < tile.bounds().hi[across]; ++k) {
      sum += fabs(along_rows ? tile(line, k) : tile(k, line));
    }
    sums(line) += sum;
  }
};

struct clear_upper_triangle {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<double, 2> tile) const {
    if (i < j) tile(i, j) = 0;
  }
};

/// Of the symmetric matrix whose lower tiles these are.
double one_norm(runtime& rt, const tiled_matrix& a) {
  auto sums = rt.create<double>(a.size()).named("column sums");
  rt.fill(sums.write(), 0.0);
  a.for_each_lower_tile([&](int i, int j) {
    const box<2> tile = a.tile(i, j);
    // The rows of a tile below the diagonal are the columns of its mirror image.
    for (int d = i == j ? 1 : 0; d < 2; ++d) {
      const box<1> lines(tile.lo[d], tile.hi[d]);
      rt.parallel_for(a.owner(i, j), task_name("norm"), lines, a.cells.read(tile), sums.rw(lines),
                      add_magnitudes{d == 0});
    }
  });
  const auto all = rt.acquire(sums.read());
  double largest = 0;
  for (index_t j = 0; j < a.size(); ++j) {
    if (std::isnan(all(j))) return all(j);
    largest = std::max(largest, all(j));
  }
  return largest;
}

}  // namespace

double residual(runtime& rt, const tiled_matrix& a, const tiled_matrix& l) {
  const task_section named("residual");
  const double norm = one_norm(rt, a);
  for (int k = 0; k < l.tiles(); ++k) {
    rt.parallel_for(l.owner(k, k), l.tile(k, k), l.cells.rw(l.tile(k, k)), clear_upper_triangle{});
  }
  a.for_each_lower_tile([&](int i, int j) {
    for (int k = 0; k <= j; ++k) subtract_product(rt, l, a, i, j, k, 0);
  });
  const double unit_roundoff = std::numeric_limits<double>::epsilon() / 2;
  return one_norm(rt, a) / norm / (static_cast<double>(a.size()) * unit_roundoff);
}

}  // namespace cholesky
