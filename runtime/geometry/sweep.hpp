// An order of the rows of one dimension, in which neighbours are never more than one step apart.
#pragma once

#include <span>
#include <vector>

#include "geometry/row_set.hpp"

namespace placid::detail {

/// A row's *depth* is its distance from the nearest start. So two fronts leave each start, and go
/// on until they meet another. Rows that are r apart differ in depth by at most r, also round the
/// edge of a periodic array that has a start at each end.
class sweep {
public:
  struct front {
    row_run rows;
    index_t start;  // it lies between this row and the one before

    [[nodiscard]] bool goes_up() const { return rows.lo >= start; }
    /// Its rows among `within`, which may be none.
    [[nodiscard]] row_run share_of(row_run within) const {
      return {std::max(rows.lo, within.lo), std::min(rows.hi, within.hi)};
    }
    /// These two turn some of its rows into their depths, and back.
    [[nodiscard]] row_run depths_of(row_run some) const {
      return goes_up() ? row_run{some.lo - start, some.hi - start}
                       : row_run{start - some.hi, start - some.lo};
    }
    [[nodiscard]] row_run rows_at(row_run depths) const {
      return goes_up() ? row_run{start + depths.lo, start + depths.hi}
                       : row_run{start - depths.hi, start - depths.lo};
    }
  };

  /// There is at least one start. They may repeat, and lie outside `all`.
  sweep(std::vector<index_t> starts, row_run all) {
    std::ranges::sort(starts);
    index_t first = all.lo;
    const auto add = [&](index_t end, index_t start) {
      end = std::min(end, all.hi);
      if (end > first) fronts_.push_back({{std::exchange(first, end), end}, start});
    };
    for (std::size_t i = 0; i < starts.size(); ++i) {
      add(starts[i], starts[i]);
      add(i + 1 < starts.size() ? std::midpoint(starts[i], starts[i + 1]) : all.hi, starts[i]);
    }
  }

  /// In the order of their rows. None is empty.
  [[nodiscard]] std::span<const front> fronts() const { return fronts_; }
  [[nodiscard]] std::size_t front_of(index_t row) const {
    return std::ranges::upper_bound(fronts_, row, {},
                                    [](const front& each) { return each.rows.hi; }) -
           fronts_.begin();
  }
  [[nodiscard]] index_t deepest_of(row_run rows) const {
    index_t deepest = 0;
    for (const front& each : fronts_) {
      if (const row_run own = each.share_of(rows); own.lo < own.hi)
        deepest = std::max(deepest, each.depths_of(own).hi - 1);
    }
    return deepest;
  }

private:
  std::vector<front> fronts_;
};

}  // namespace placid::detail
