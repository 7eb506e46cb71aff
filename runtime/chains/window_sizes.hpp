// How much memory one tile of a chain needs at each device.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "chains/loop_outline.hpp"
#include "geometry/sweep.hpp"

namespace placid::detail {

/// A *window* is the copy of one array that serves all of a tile's slices, at one front of a place.
class window_sizes {
public:
  /// One tile is uploaded, while one runs and one is written back.
  static constexpr std::size_t resident_tiles = 3;

  /// The loop's rows in a tile are behind those of the chain's first loop by `lags.lo` to
  /// `lags.hi`, both included.
  void add(const loop_outline& loop, row_run lags);

  /// The most rows that a window has beyond those of its tile.
  [[nodiscard]] index_t most_overlap() const;
  /// For each device, what the resident tiles need there, with the arrays that are used whole.
  [[nodiscard]] std::vector<std::pair<place_id, std::size_t>> needs(const sweep& order,
                                                                    index_t tile_rows) const;
  /// The most rows, up to `wanted`, that tiles can have. It is 0 if not even one fits.
  [[nodiscard]] index_t rows_that_fit(const sweep& order, index_t wanted,
                                      const fit_check& budgets) const;

private:
  /// All that the loops use of one array at one place of their grids.
  struct footprint {
    const array_state* array;
    place_id processor;
    bool is_relative;
    region cells;
    int dimension;
    row_run loop_rows;
    row_run lags;  // of its cells, so they include the reach
    index_t reach;
  };

  /// The processor's index comes first, so that the footprints at a device are together.
  using footprint_key = std::tuple<std::size_t, std::size_t, const array_state*, bool>;

  std::map<footprint_key, footprint> footprints_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace placid::detail
