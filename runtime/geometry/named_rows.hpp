// What an array of indices or starts names, for each part of one loop.
#pragma once

#include <algorithm>
#include <vector>

#include "geometry/row_set.hpp"

namespace placid::detail {

/// A stretch of a part's iterations, and the range of the rows that it names, which may be empty.
struct named_block {
  row_run iterations;
  row_run rows;

  friend bool operator==(const named_block&, const named_block&) = default;
};

struct part_rows {
  row_run iterations;  // along the loop's first dimension
  row_set rows{};
  /// They tell which iterations need no ghosts. Another rank's part has none.
  std::vector<named_block> blocks{};

  /// A set that includes every row that these iterations name.
  [[nodiscard]] row_set rows_of(row_run some) const {
    if (some == iterations) return rows;
    row_run range{rows.hull().hi, rows.hull().lo};
    for (const named_block& each : blocks) {
      if (each.iterations.hi <= some.lo || some.hi <= each.iterations.lo ||
          each.rows.lo >= each.rows.hi)
        continue;
      range = hull(range, each.rows);
    }
    return rows.within(range);
  }

  friend bool operator==(const part_rows&, const part_rows&) = default;
};

struct named_rows {
  std::uint64_t id;
  std::vector<part_rows> parts;  // in the order of their iterations
  /// Where the ghosts' sums last went, as a hash, by the identity of their array.
  mutable std::vector<std::pair<std::uint64_t, std::uint64_t>> last_homes{};

  /// The part is one of the loop's, and is not empty.
  [[nodiscard]] const part_rows& of(const region& part) const {
    return *std::ranges::lower_bound(parts, rows_in(part, 0), {}, &part_rows::iterations);
  }
};

}  // namespace placid::detail
