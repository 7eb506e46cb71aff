// The tiled Cholesky factorisation: three plain loops of tasks.
#include <stdexcept>
#include <string>

#include "tile_kernels.hpp"
#include "tiled_matrix.hpp"

using namespace placid;

namespace cholesky {

namespace {

using tile_in = view<const double, 2>;
using tile_out = view<double, 2>;

gpu& library(stream s) {
  return s.local<gpu>([s] { return gpu(s); });
}

std::string explain_pivot(const tile_out& tile, int pivot) {
  return "the matrix is not positive definite: pivot " +
         std::to_string(tile.bounds().lo[0] + pivot) + " (counting from 1) is not positive";
}

const either potrf{[](stream s, tile_out a) {
                     library(s).potrf(a,
                                      s.status([a](int pivot) { return explain_pivot(a, pivot); }));
                   },
                   [](tile_out a) {
                     if (const int pivot = host::potrf(a))
                       throw std::runtime_error(explain_pivot(a, pivot));
                   }};

const either trsm{[](stream s, tile_in l, tile_out b) { library(s).trsm(l, b); },
                  [](tile_in l, tile_out b) { host::trsm(l, b); }};

const either syrk{[](stream s, tile_in a, tile_out c) { library(s).syrk(a, c); },
                  [](tile_in a, tile_out c) { host::syrk(a, c); }};

const either gemm{[](stream s, tile_in a, tile_in b, tile_out c) { library(s).gemm(a, b, c); },
                  [](tile_in a, tile_in b, tile_out c) { host::gemm(a, b, c); }};

}  // namespace

void subtract_product(runtime& rt, const tiled_matrix& l, const tiled_matrix& c, int i, int j,
                      int k, int priority) {
  rt.task(c.owner(i, j), task_name("gemm"), task_priority(priority), l.cells.read(l.tile(i, k)),
          l.cells.read(l.tile(j, k)), c.cells.rw(c.tile(i, j)), gemm);
}

void factor(runtime& rt, const tiled_matrix& a, loop_order order) {
  const auto read = [&](int i, int j) { return a.cells.read(a.tile(i, j)); };
  const auto update = [&](int i, int j) { return a.cells.rw(a.tile(i, j)); };

  // The next column is the critical path, so it overtakes the updates of the rest.
  const auto subtract_column = [&](int k, int j) {
    const int priority = j == k + 1 ? 1 : 0;
    rt.task(a.owner(j, j), task_name("syrk"), task_priority(priority), read(j, k), update(j, j),
            syrk);
    for (int i = j + 1; i < a.tiles(); ++i) subtract_product(rt, a, a, i, j, k, priority);
  };

  for (int k = 0; k < a.tiles(); ++k) {
    if (order == loop_order::left_looking) {
      for (int j = 0; j < k; ++j) subtract_column(j, k);
    }
    rt.task(a.owner(k, k), task_name("potrf"), task_priority(3), update(k, k), potrf);
    for (int i = k + 1; i < a.tiles(); ++i) {
      rt.task(a.owner(i, k), task_name("trsm"), task_priority(2), read(k, k), update(i, k), trsm);
    }
    if (order == loop_order::right_looking) {
      for (int j = k + 1; j < a.tiles(); ++j) subtract_column(k, j);
    }
  }
}

void copy_tiles(runtime& rt, const tiled_matrix& from, const tiled_matrix& to) {
  const task_section named("copy");
  to.for_each_lower_tile([&](int i, int j) {
    rt.copy(from.cells.read(to.tile(i, j)),
            to.cells.write(to.tile(i, j)).at(to.owner(i, j).affine_data_place()));
  });
}

void reserve_at_host(runtime& rt, const tiled_matrix& a) {
  a.for_each_lower_tile(
      [&](int i, int j) { rt.prefetch(a.cells.write(a.tile(i, j)).at(data_place::host())); });
}

}  // namespace cholesky
