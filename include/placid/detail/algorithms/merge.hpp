// The loops that merge two sorted blocks, and keep some of the result.
#pragma once

#include <cstdint>
#include <placid/detail/algorithms/sort_keys.hpp>
#include <placid/team.hpp>
#include <placid/view.hpp>

namespace placid::detail {

/// How many of the first `taken` elements of a merge come from its lower run, which wins ties.
template <class Index, class Low, class High>
PLACID_FUNCTION Index taken_from_low(Index taken, const Low& low, Index low_size, const High& high,
                                     Index high_size) {
  Index least = op::max(taken - high_size, Index{0});
  for (Index most = op::min(taken, low_size); least < most;) {
    const Index middle = (least + most) / 2;
    if (sort_bits(high(taken - 1 - middle)) < sort_bits(low(middle))) {
      most = middle;
    } else {
      least = middle + 1;
    }
  }
  return least;
}

/// The positions [first, end) of a merge, in tiles for one team each.
struct merged_stretch {
  static constexpr int threads = 256;
  static constexpr int tile_size = threads * 11;

  index_t first;
  index_t end;

  [[nodiscard]] index_t tiles() const { return (end - first + tile_size - 1) / tile_size; }
  [[nodiscard]] PLACID_FUNCTION index_t start(index_t tile) const {
    return op::min(first + tile * tile_size, end);
  }
};

/// Finds where each tile starts in the lower run. A team that did so itself would mostly wait.
template <class Key>
struct find_tile_start {
  merged_stretch kept;

  PLACID_FUNCTION void operator()(index_t tile, view<const Key> low, view<const Key> high,
                                  view<index_t> starts) const {
    starts(tile) = taken_from_low(
        kept.start(tile), [&](index_t i) { return low.data()[i]; }, low.size(),
        [&](index_t i) { return high.data()[i]; }, high.size());
  }
};

/// The arrays have no gaps. There is one Value, or none.
template <class Key, class... Value>
struct merge_tile {
  merged_stretch kept;

  /// `keys` gets the tile's share of the lower run, and then of the higher.
  PLACID_FUNCTION void operator()(team t, index_t tile, view<const index_t> starts,
                                  view<const Key> low, view<const Value>... low_values,
                                  view<const Key> high, view<const Value>... high_values,
                                  view<Key> to, view<Value>... to_values, view<Key> keys,
                                  view<std::int16_t> sources) const {
    const auto count = static_cast<int>(kept.start(tile + 1) - kept.start(tile));
    const auto from_low = static_cast<int>(starts(tile + 1) - starts(tile));
    const auto element = [&, in_low = starts(tile),
                          in_high = kept.start(tile) - starts(tile) - from_low](
                             const auto& lower, const auto& higher, int k) {
      return *(k < from_low ? lower.data() + (in_low + k) : higher.data() + (in_high + k));
    };
    for (int k = t.rank(); k < merged_stretch::tile_size; k += t.size())
      keys(k) = element(low, high, op::min(k, count - 1));
    t.sync();
    merge_share(t, keys, from_low, count, sources);
    t.sync();
    for (index_t k = t.rank(), first = kept.start(tile) - kept.first; k < count; k += t.size()) {
      to.data()[first + k] = keys(sources(k));
      ((to_values.data()[first + k] = element(low_values, high_values, sources(k))), ...);
    }
  }

  /// Notes where each of this thread's elements comes from.
  PLACID_FUNCTION static void merge_share(team t, view<Key> keys, int from_low, int count,
                                          view<std::int16_t> sources) {
    const int share = (merged_stretch::tile_size + t.size() - 1) / t.size();
    const int first = op::min(t.rank() * share, count);
    int low = taken_from_low(
        first, [&](int i) { return keys(i); }, from_low, [&](int i) { return keys(from_low + i); },
        count - from_low);
    int high = from_low + first - low;
    const auto bits_at = [&](int k) { return sort_bits(keys(op::min(k, count - 1))); };
    auto low_bits = bits_at(low);
    auto high_bits = bits_at(high);
    for (int k = first; k < op::min(first + share, count); ++k) {
      const bool takes_low = high == count || (low < from_low && low_bits <= high_bits);
      const int source = takes_low ? low++ : high++;
      sources(k) = static_cast<std::int16_t>(source);
      (takes_low ? low_bits : high_bits) = bits_at(source + 1);
    }
  }
};

}  // namespace placid::detail
