// What the tiling of a chain needs to know of one loop.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "lower/split_call.hpp"

namespace placid::detail {

struct loop_outline {
  struct part {
    std::size_t place;  // its number in the grid
    place_id processor;
    region range;
  };

  struct use {
    enum class form : std::uint8_t {
      relative,
      fixed,     // every slice has the same cells
      combined,  // the slices leave temporaries, and the array is written after the last
    };

    array_state* array;
    form kind;
    bool reads;
    bool writes;
    // Of a relative use, along the dimension that is cut.
    int dimension = 0;  // as the array numbers it
    index_t reach = 0;
    bool wraps = false;
    // By part.
    std::vector<region> hulls{};
    std::vector<std::vector<region>> boxes{};  // within the array
  };

  /// Of a loop that has just been lowered, as if it were cut across one of its dimensions.
  loop_outline(split_call& split, int across);

  [[nodiscard]] row_run rows_of(const part& each) const { return rows_in(each.range, dimension); }
  /// A reduction's bits depend on its slices, so those must not depend on its chain.
  [[nodiscard]] bool keeps_its_slices() const { return reduces || !is_regular; }
  /// For a regular loop. Null if it does not use the array.
  [[nodiscard]] const use* first_use_of(const array_state* array) const;

  int dimension;
  region range;
  /// As work::slice_rows: it is 0 if the loop fits.
  index_t slice_rows;
  std::vector<part> parts;
  std::vector<use> uses;
  std::size_t scratch_bytes = 0;
  bool reduces = false;
  /// Each slice uses only rows within a known reach, in its own device's memory.
  bool is_regular = true;
  /// See relative_cells::is_clipped_twice(). It is then cut only if it must be.
  bool may_wrap_by_hand = false;

private:
  void add_use(const split_access& given);

  std::unordered_map<const array_state*, std::size_t> first_uses_;  // positions in `uses`
};

}  // namespace placid::detail
