// A *window* is a box of cells that a save or a load moves in one go.
#pragma once

#include <vector>

#include "base/arithmetic.hpp"
#include "geometry/layout.hpp"

namespace placid::detail {

/// Large enough that a window's tasks cost nothing beside its bytes.
inline constexpr std::size_t most_window_bytes = 32 * mib;

/// Datasets are row-major, whatever the layout of their arrays.
inline constexpr dimension_order order_in_files{0, 1, 2, 3};

inline layout as_in_files(const region& cells, std::size_t element_bytes) {
  return dense_layout_of(cells, order_in_files, element_bytes);
}

/// Cuts a box into windows that follow one another in row-major order. Each has at most
/// `most_bytes`, or else one cell.
std::vector<region> windows_of(const region& cells, std::size_t element_bytes,
                               std::size_t most_bytes = most_window_bytes);

/// The same, in one stretch for each of the first few ranks. The stretches are those that blocked{}
/// would deal, so most cells are already on the rank that writes them.
std::vector<std::vector<region>> windows_by_writer(const region& cells, std::size_t element_bytes,
                                                   std::size_t most_bytes, int ranks);

}  // namespace placid::detail
