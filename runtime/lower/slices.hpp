// Cuts the parts of a loop whose data does not fit into slices that do, to run in turn.
#pragma once

#include <span>
#include <vector>

#include "geometry/row_set.hpp"

namespace placid::detail {

struct split_call;

/// Some consecutive rows of one part.
struct loop_slice {
  std::size_t part;
  row_run rows;
};

/// The slices of a part are together, and the parts are in order.
struct loop_cut {
  int dimension = 0;
  std::vector<loop_slice> slices{};
};

/// Calls visit(rows) for slices of one thickness, of which the last may be thinner.
template <class Visit>
void for_each_slice(row_run rows, index_t thickness, Visit visit) {
  for (index_t first = rows.lo; first < rows.hi;) {
    const index_t end = first + std::min(thickness, rows.hi - first);
    visit(row_run{std::exchange(first, end), end});
  }
}

/// Each slice costs a plan and a launch, so a part is not cut finer than this.
index_t least_thickness(index_t rows);

// These are for a call that has been divided, and whose accesses have been classified.

/// Whether slices would do what its parts do, and the host could hold the rest of its data.
bool may_be_cut(const split_call& split);
/// Of those that its partitioner divides, the slowest in its largest array that is not very short.
int dimension_to_cut(const split_call& split);

/// The rows of the first slices to try, and of the thinnest. They depend only on the loop and the
/// budgets, so that a reduction has the same bits on every run.
struct thickness_range {
  index_t first;
  index_t least;
};
thickness_range thicknesses_for(split_call& split, int dimension);
loop_cut even_cut(const split_call& split, int dimension, index_t thickness);

}  // namespace placid::detail
