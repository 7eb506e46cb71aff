// Says how many rows of an array each loop must move, by following every row.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <placid/box.hpp>
#include <vector>

namespace placid::testing {

/// A set of sites, with a bit for each.
using site_set = std::uint32_t;

/// Each method takes the sites that name each row, and returns the rows that move.
class row_traffic {
public:
  void fill(index_t rows) { rows_.assign(rows, {}); }

  std::size_t read(const std::vector<site_set>& named) {
    std::size_t moved = 0;
    for (std::size_t i = 0; i < rows_.size(); ++i) moved += rows_[i].fetch(named[i]);
    return moved;
  }

  std::size_t write(const std::vector<site_set>& named, bool fetches) {
    const std::size_t moved = fetches ? read(named) : 0;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (named[i] != 0) rows_[i] = {named[i], named[i]};
    }
    return moved;
  }

  /// Sites are in the order of their parts.
  std::size_t accumulate(const std::vector<site_set>& named) {
    std::size_t moved = 0;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (named[i] == 0) continue;
      const site_set home = rows_[i].writer != 0 ? rows_[i].writer : named[i] & (~named[i] + 1);
      moved += rows_[i].fetch(home) + std::popcount(named[i] & ~home);
      rows_[i] = {home, home};
    }
    return moved;
  }

private:
  struct row {
    site_set holders = ~site_set{0};  // any site can fill a row for itself
    site_set writer = 0;

    std::size_t fetch(site_set by) {
      const site_set missing = by & ~holders;
      holders |= by;
      return std::popcount(missing);
    }
  };

  std::vector<row> rows_;
};

}  // namespace placid::testing
