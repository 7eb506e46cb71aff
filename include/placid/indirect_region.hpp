// Regions that an array of indices names, for meshes and sparse matrices.
#pragma once

#include <placid/logical_data.hpp>
#include <placid/relative_region.hpp>
#include <type_traits>

namespace placid {

namespace detail {
template <class I, int N>
index_array as_indices(const logical_data<I, N>& numbers) {
  static_assert(std::is_integral_v<I> && !std::is_same_v<const I, const bool> && sizeof(I) <= 8,
                "indices and starts are arrays of integers");
  return {numbers.read().array, std::is_signed_v<I>};
}
}  // namespace detail

/// The cells that the part's rows of `indices` name. An index counts along the array's slowest
/// dimension, and takes the others whole. A negative one names no cell, unless the array has it.
template <class I, int N>
[[nodiscard]] indirect_region via(const logical_data<I, N>& indices) {
  static_assert(N == 1 || N == 2, "indices have rank 1 or 2");
  return {{.type = detail::indirection::kind::rows, .indices = detail::as_indices(indices)}};
}

/// The same for rows of varying length: row i is indices[starts[i]] to indices[starts[i + 1] - 1].
template <class I, int N, class S>
[[nodiscard]] indirect_region via(const logical_data<I, N>& indices,
                                  const logical_data<S, 1>& starts) {
  indirect_region cells = via(indices);
  cells.type = detail::indirection::kind::segmented_rows;
  cells.starts = detail::as_indices(starts);
  return cells;
}

/// [starts[lo], starts[hi]) for the part [lo, hi).
template <class S>
[[nodiscard]] indirect_region segments(const logical_data<S, 1>& starts) {
  return {{.type = detail::indirection::kind::segments, .starts = detail::as_indices(starts)}};
}

}  // namespace placid
