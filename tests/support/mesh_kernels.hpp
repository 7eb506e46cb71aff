// The loops of the random mesh program, which its interpreter runs too.
#pragma once

#include "support/work.hpp"

namespace placid::testing {

/// An array has a row for each node, along its slowest dimension. The loops use its first and its
/// last cell, so that an array can span many pages and still be quick to check.
struct node_layout {
  index_t width;
  bool is_column_major;

  [[nodiscard]] PLACID_FUNCTION index_t step() const { return width > 1 ? width - 1 : 1; }
  template <class T>
  [[nodiscard]] PLACID_FUNCTION T& at(const view<T, 2>& cells, index_t node, index_t j) const {
    return is_column_major ? cells(j, node) : cells(node, j);
  }
  PLACID_FUNCTION void add(const view<word, 2>& cells, index_t node, index_t j, word value) const {
    is_column_major ? cells.combine(j, node, value) : cells.combine(node, j, value);
  }
  /// An overwrite must set these too, or each rank would hand its caller other values.
  PLACID_FUNCTION void clear_unused(const view<word, 2>& cells, index_t node) const {
    for (index_t j = 1; j < width - 1; ++j) at(cells, node, j) = 0;
  }
  [[nodiscard]] box<2> rows(index_t lo, index_t hi) const {
    return is_column_major ? box<2>({0, lo}, {width, hi}) : box<2>({lo, 0}, {hi, width});
  }
};

struct set_nodes {
  node_layout out;
  word salt;

  PLACID_FUNCTION void operator()(index_t i, view<word, 2> to) const {
    for (index_t j = 0; j < out.width; j += out.step()) out.at(to, i, j) = code_of(i, j) * salt;
    out.clear_unused(to, i);
  }
};

/// Each end of an edge gets a multiple of the other.
struct add_over_edges {
  node_layout in;
  node_layout out;

  PLACID_FUNCTION void operator()(index_t e, view<const int, 2> ends, view<const word, 2> from,
                                  view<word, 2> to) const {
    for (int side = 0; side < 2; ++side) {
      const int other = ends(e, 1 - side);
      for (index_t j = 0; j < out.width && ends(e, side) >= 0; j += out.step())
        out.add(to, ends(e, side), j, other < 0 ? 1 : 3 * in.at(from, other, j) + e);
    }
  }
};

/// The same array is named twice, through different indices.
struct add_twice {
  node_layout out;

  PLACID_FUNCTION void operator()(index_t e, view<const int, 2> ends, view<const int> order,
                                  view<word, 2> one, view<word, 2> other) const {
    if (ends(e, 0) >= 0) out.add(one, ends(e, 0), 0, e);
    if (order(e) >= 0) out.add(other, order(e), out.width - 1, 5);
  }
};

struct multiply_rows {
  node_layout in;
  node_layout out;

  PLACID_FUNCTION void operator()(index_t i, view<const index_t> starts,
                                  view<const std::uint16_t> columns, view<const word, 2> from,
                                  view<word, 2> to) const {
    for (index_t j = 0; j < out.width; j += out.step()) {
      word sum = i;
      for (index_t k = starts(i); k < starts(i + 1); ++k) sum += k * in.at(from, columns(k), j);
      out.at(to, i, j) = sum;
    }
  }
};

/// The same. The threads' sums meet in shared memory, which has room for three.
struct multiply_by_teams {
  multiply_rows alone;

  PLACID_FUNCTION void operator()(team t, index_t i, view<const index_t> starts,
                                  view<const std::uint16_t> columns, view<const word, 2> from,
                                  view<word, 2> to, view<word> sums) const {
    for (index_t j = 0; j < alone.out.width; j += alone.out.step()) {
      sums(t.rank()) = t.rank() == 0 ? i : 0;
      for (index_t k = starts(i) + t.rank(); k < starts(i + 1); k += t.size())
        sums(t.rank()) += k * alone.in.at(from, columns(k), j);
      t.sync();
      const word all = t.reduce(sums((t.rank() + 1) % t.size()), op::sum);
      if (t.rank() == 0) alone.out.at(to, i, j) = all;
    }
  }
};

/// No two iterations have the same node.
struct set_in_order {
  node_layout in;
  node_layout out;
  bool adds;

  PLACID_FUNCTION void operator()(index_t e, view<const int> order, view<const word, 2> from,
                                  view<word, 2> to) const {
    for (index_t j = 0; j < out.width && order(e) >= 0; j += out.step())
      out.at(to, order(e), j) = 7 * in.at(from, order(e), j) + (adds ? out.at(to, order(e), j) : 1);
    if (order(e) >= 0) out.clear_unused(to, order(e));
  }
};

struct shift_ends {
  int by;
  int nodes;

  PLACID_FUNCTION void operator()(index_t e, view<int, 2> ends) const {
    if (ends(e, 1) >= 0) ends(e, 1) = (ends(e, 1) + by) % nodes;
  }
};

}  // namespace placid::testing
