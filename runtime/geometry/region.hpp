// Arithmetic on boxes.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <placid/detail/region.hpp>
#include <string>
#include <utility>
#include <vector>

namespace placid::detail {

/// An array's dimensions from slowest to fastest. Those beyond its rank come last.
using dimension_order = std::array<int, max_rank>;

inline index_t extent(const region& cells, int d) {
  return cells.hi[d] - cells.lo[d];
}

inline bool is_empty(const region& cells) {
  bool empty = false;
  for (int d = 0; d < max_rank; ++d) empty |= cells.hi[d] <= cells.lo[d];
  return empty;
}

inline bool is_reversed(const region& cells) {
  return !std::ranges::equal(cells.lo, cells.hi, std::less_equal{});
}

inline index_t volume(const region& cells) {
  if (is_empty(cells)) return 0;
  return extent(cells, 0) * extent(cells, 1) * extent(cells, 2) * extent(cells, 3);
}

inline bool contains(const region& outer, const region& inner) {
  bool inside = true;
  for (int d = 0; d < max_rank; ++d)
    inside &= outer.lo[d] <= inner.lo[d] && inner.hi[d] <= outer.hi[d];
  return inside;
}

inline region intersection(const region& a, const region& b) {
  region common;
  for (int d = 0; d < max_rank; ++d) {
    common.lo[d] = std::max(a.lo[d], b.lo[d]);
    common.hi[d] = std::min(a.hi[d], b.hi[d]);
  }
  return common;
}

inline bool overlap(const region& a, const region& b) {
  return !is_empty(intersection(a, b));
}

/// The smallest box that contains both.
inline region hull(const region& a, const region& b) {
  region both;
  for (int d = 0; d < max_rank; ++d) {
    both.lo[d] = std::min(a.lo[d], b.lo[d]);
    both.hi[d] = std::max(a.hi[d], b.hi[d]);
  }
  return both;
}

/// Makes a hull cover one more box. Returns whether that lay beyond it, and so met no earlier one.
inline bool extend_hull(region& so_far, const region& next) {
  return !overlap(std::exchange(so_far, hull(so_far, next)), next);
}

inline region hull(const std::vector<region>& boxes) {
  return std::accumulate(boxes.begin(), boxes.end(), boxes.front(),
                         [](const region& a, const region& b) { return hull(a, b); });
}

/// A box of rank 1.
inline region line(index_t first, index_t end) {
  return {{first}, {end, 1, 1, 1}};
}

inline region moved(region cells, const indices& by, int sign = 1) {
  for (int d = 0; d < max_rank; ++d) {
    cells.lo[d] += sign * by[d];
    cells.hi[d] += sign * by[d];
  }
  return cells;
}

/// With the last index fastest.
template <class Visitor>
void for_each_cell(const region& cells, Visitor visit) {
  indices at;
  for (at[0] = cells.lo[0]; at[0] < cells.hi[0]; ++at[0]) {
    for (at[1] = cells.lo[1]; at[1] < cells.hi[1]; ++at[1]) {
      for (at[2] = cells.lo[2]; at[2] < cells.hi[2]; ++at[2]) {
        for (at[3] = cells.lo[3]; at[3] < cells.hi[3]; ++at[3]) visit(at);
      }
    }
  }
}

/// Whether volume() can count it.
bool is_countable(const region& cells);

std::uint64_t hash_of(const region& cells, std::uint64_t seed = 0);

/// Joins disjoint boxes that share a whole face.
void coalesce(std::vector<region>& boxes);

/// Such as "[0,64)x[63,65)".
std::string to_string(const region& cells, int rank);
std::string to_string(const indices& values, int rank, const char* separator);

}  // namespace placid::detail
