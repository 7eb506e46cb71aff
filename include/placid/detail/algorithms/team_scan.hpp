// The loops of a scan that groups its elements in the same way on every run.
#pragma once

#include <placid/detail/algorithms/blocks.hpp>
#include <placid/team.hpp>
#include <type_traits>

namespace placid::detail {

/// What some elements come to, if there are any. An operator need not have an identity.
template <class T>
struct running_total {
  T value{};
  bool exists = false;
};

/// Takes one team through a stretch of elements, a tile of shared memory at a time.
template <class T, class Operator>
struct team_scan {
  static_assert(sizeof(T) <= 512, "a scan takes elements of at most 512 bytes");

  using total = running_total<T>;

  static constexpr int threads = 256;
  /// For each thread. It is odd, so that neighbouring threads use different banks of the tile.
  static constexpr int share = sizeof(T) <= 8 ? 15 : sizeof(T) <= 16 ? 7 : sizeof(T) <= 32 ? 3 : 1;
  /// The last cell passes the total on.
  static constexpr int tile_cells = threads * share + 1;

  Operator combine;

  PLACID_FUNCTION total operator()(const total& before, const total& after) const {
    if (!before.exists || !after.exists) return before.exists ? before : after;
    return {static_cast<T>(combine(before.value, after.value)), true};
  }

  /// Gives every thread what load(i) comes to for i in [lo, hi), which is not empty.
  template <class Load>
  [[nodiscard]] PLACID_FUNCTION T reduce(team t, view<T> tile, index_t lo, index_t hi,
                                         const Load& load) const {
    if (t.size() == 1) {
      T all = load(lo);
      for (index_t i = lo + 1; i < hi; ++i) all = combine(all, load(i));
      return all;
    }
    total all;
    for (T own[share]; lo < hi; lo += index_t{share} * t.size())
      all = (*this)(all, t.reduce(take_share(t, tile, lo, hi, load, own), *this));
    return all.value;
  }

  /// Calls store(i, total) with what comes before element i, and if `Inclusive` that too.
  template <bool Inclusive, class Load, class Store>
  PLACID_FUNCTION void scan(team t, view<T> tile, index_t lo, index_t hi, total carried,
                            const Load& load, const Store& store) const {
    const auto pass = [this](total& so_far, const T& element) {
      const T before = so_far.value;
      so_far = (*this)(so_far, {element, true});
      return Inclusive ? so_far.value : before;
    };
    if (t.size() == 1) {
      for (index_t i = lo; i < hi; ++i) store(i, pass(carried, load(i)));
      return;
    }
    for (T own[share]; lo < hi; lo += index_t{share} * t.size()) {
      total so_far = t.exclusive_scan(take_share(t, tile, lo, hi, load, own), *this, carried);
      const int count = count_in_tile(t, lo, hi);
      for (int j = 0, k = t.rank() * share; j < share; ++j, ++k) {
        if (k < count) tile(k) = pass(so_far, own[j]);
      }
      if (t.rank() == t.size() - 1) tile(tile_cells - 1) = so_far.value;
      t.sync();
      carried = {tile(tile_cells - 1), true};
      for (int j = 0, k = t.rank(); j < share; ++j, k += t.size()) {
        if (k < count) store(lo + k, tile(k));
      }
    }
  }

  PLACID_FUNCTION static int count_in_tile(team t, index_t lo, index_t hi) {
    return static_cast<int>(op::min(hi - lo, index_t{share} * t.size()));
  }

  /// Neighbouring threads load neighbouring elements, and then each takes a run of them from the
  /// tile. Returns what the caller's run comes to.
  template <class Load>
  PLACID_FUNCTION total take_share(team t, view<T> tile, index_t lo, index_t hi, const Load& load,
                                   T (&own)[share]) const {
    const int count = count_in_tile(t, lo, hi);
    for (int j = 0, k = t.rank(); j < share; ++j, k += t.size())
      own[j] = load(lo + op::min(k, count - 1));
    for (int j = 0, k = t.rank(); j < share; ++j, k += t.size()) tile(k) = own[j];
    t.sync();
    total all;
    for (int j = 0, k = t.rank() * share; j < share; ++j, ++k) {
      own[j] = tile(k);
      if (k < count) all = (*this)(all, {own[j], true});
    }
    return all;
  }
};

/// Cuts each block into the same number of *segments*, one for each team.
struct segment_cuts {
  explicit segment_cuts(const cuts& given);

  [[nodiscard]] box<1> numbers() const { return {0, of_blocks.count * per_block}; }
  [[nodiscard]] PLACID_FUNCTION index_t start(index_t which) const {
    constexpr index_t line = 32;
    const index_t block = which / per_block;
    return of_blocks.start(block) +
           which % per_block * of_blocks.size(block) / per_block / line * line;
  }
  box<1> operator()(const box<1>& some) const { return {start(some.lo[0]), start(some.hi[0])}; }

  cuts of_blocks;
  index_t per_block;
};

/// The first loop: the total of each segment.
template <class In, class T, class Operator>
struct total_of_segment {
  team_scan<T, Operator> scanner;
  segment_cuts segments;
  index_t origin;

  PLACID_FUNCTION void operator()(team t, index_t which, view<const In> in, view<T> totals,
                                  view<T> tile) const {
    const T all = scanner.reduce(t, tile, segments.start(which), segments.start(which + 1),
                                 [&](index_t i) { return static_cast<T>(in(origin + i)); });
    if (t.rank() == 0) totals(which) = all;
  }
};

/// The second: a team at each place finds what comes before each of the segments there.
template <class T, class Operator>
struct totals_before_segments {
  team_scan<T, Operator> scanner;

  PLACID_FUNCTION void operator()(team t, index_t /*block*/, view<const T> totals, view<T> before,
                                  view<T> tile) const {
    scanner.template scan<true>(
        t, tile, 0, totals.size(), {}, [&](index_t i) { return totals(i); },
        [&](index_t i, const T& value) {
          if (i + 1 >= before.bounds().lo[0]) before(i + 1) = value;
        });
  }
};

/// The third: each segment's own scan.
template <bool Inclusive, class In, class T, class Operator>
struct scan_of_segment {
  team_scan<T, Operator> scanner;
  segment_cuts segments;
  running_total<T> first;
  index_t in_origin;
  index_t out_origin;

  PLACID_FUNCTION void operator()(team t, index_t which, view<const In> in, view<const T> before,
                                  view<T> out, view<T> tile) const {
    scanner.template scan<Inclusive>(
        t, tile, segments.start(which), segments.start(which + 1),
        which > 0 ? scanner(first, {before(which), true}) : first,
        [&](index_t i) { return static_cast<T>(in(in_origin + i)); },
        [&](index_t i, const T& value) { out(out_origin + i) = value; });
  }
};

}  // namespace placid::detail
