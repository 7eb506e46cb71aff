// Reads arrays of indices and starts, and finds the rows that they name.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "geometry/layout.hpp"
#include "geometry/named_rows.hpp"

namespace placid::detail {

/// Integers in the host's memory, in an array of rank 1 or 2.
struct integer_array {
  layout memory;
  int slowest;
  bool is_signed;
};

/// A cell whose number is out of range, or for starts, less than the one before it.
struct bad_number {
  indices position;
  index_t value;
  std::optional<index_t> before{};
};

/// Calls action(i) for each i below a count, on any threads.
using parallel_runner = std::function<void(std::size_t, const std::function<void(std::size_t)>&)>;

/// A part whose blocks name the rows that have their own iterations' numbers.
part_rows part_in_blocks(row_run iterations);

/// Makes each block of such a part name its segments, which must lie within `bounds`.
std::optional<bad_number> scan_starts(part_rows& part, const integer_array& starts, row_run bounds,
                                      row_pool& pool, const parallel_runner& run);

/// The blocks name rows of `numbers`. Makes them, and the part, name what those rows do.
std::optional<bad_number> scan_indices(part_rows& part, const integer_array& numbers,
                                       row_run bounds, row_pool& pool, const parallel_runner& run);

}  // namespace placid::detail
