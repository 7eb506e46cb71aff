// Loop bodies whose results depend on every cell that they read, and on where it is.
#pragma once

#include <cstdint>
#include <placid/core.hpp>

namespace placid::testing {

using word = std::uint32_t;
using words = logical_data<word, 2>;

struct number_cells {
  word seed;

  [[nodiscard]] PLACID_FUNCTION word at(index_t i, index_t j) const {
    return seed + static_cast<word>(i * 1000 + j);
  }
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<word, 2> to) const {
    to(i, j) = at(i, j);
  }
};

struct blend {
  index_t rows;  // the radii
  index_t columns;
  bool has_corners;
  box<2> readable;

  template <class Read>
  [[nodiscard]] PLACID_FUNCTION word at(index_t i, index_t j, const Read& read) const {
    word sum = 1;
    for (index_t a = i - rows; a <= i + rows; ++a) {
      for (index_t b = j - columns; b <= j + columns; ++b) {
        const bool is_there =
            a >= readable.lo[0] && a < readable.hi[0] && b >= readable.lo[1] && b < readable.hi[1];
        if (is_there && (has_corners || a == i || b == j)) sum = sum * 31 + read(a, b);
      }
    }
    return sum;
  }
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const word, 2> from,
                                  view<word, 2> to) const {
    to(i, j) = at(i, j, from);
  }
};

/// Each row of `to` takes in one of `from`, in reverse order.
struct add_flipped {
  index_t last_row;

  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const word, 2> from,
                                  view<word, 2> to) const {
    to(i, j) = to(i, j) * 3 + from(last_row - i, j);
  }
};

struct weigh {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const word, 2> from, word& sum) const {
    sum += from(i, j) * number_cells{1}.at(i, j);
  }
};

struct deposit_below {
  index_t rows;

  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const word, 2> from,
                                  view<word, 2> to) const {
    to.combine(i + 1 < rows ? i + 1 : i, j, from(i, j));
  }
};

}  // namespace placid::testing
