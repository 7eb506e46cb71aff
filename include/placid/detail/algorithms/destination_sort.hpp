// The loops of a stable counting sort of one place's elements, by the places that they go to. It is
// quickest if most of them stay.
#pragma once

#include <cstdint>
#include <placid/detail/algorithms/blocks.hpp>
#include <placid/detail/algorithms/team_copy.hpp>

namespace placid::detail {

/// A place's number in its grid. One past the last stands for a key that names none.
using destination = std::int16_t;

/// The elements that are now at the place `home`. Their table has a cell for each destination and
/// tile, in that order. It first holds counts, and after a scan where those elements start.
struct departures {
  /// A thread's share is odd, so that neighbouring threads use different banks of shared memory.
  static constexpr int tile_size = copying_threads * 7;

  cuts tiles;  // one for each team
  int home;
  int places;

  [[nodiscard]] int destinations() const { return places + 1; }
  [[nodiscard]] PLACID_FUNCTION index_t cell(index_t to, index_t tile) const {
    return to * tiles.count + tile;
  }
  template <class Key>
  [[nodiscard]] PLACID_FUNCTION int destination_at(const view<const Key>& keys,
                                                   index_t position) const {
    // A negative key becomes a large one.
    const auto key = static_cast<std::uint64_t>(+*address_at(keys, position));
    return static_cast<int>(op::min(key, static_cast<std::uint64_t>(places)));
  }
};

template <class Key>
struct count_destinations {
  departures own;

  PLACID_FUNCTION void operator()(team t, index_t tile, view<const Key> keys, view<index_t> counts,
                                  view<int> tally) const {
    for (int to = t.rank(); to <= own.places; to += t.size()) tally(to) = 0;
    t.sync();
    int staying = 0;
    for (index_t i = own.tiles.start(tile) + t.rank(); i < own.tiles.start(tile + 1);
         i += t.size()) {
      const int to = own.destination_at(keys, i);
      if (to == own.home) {
        ++staying;
      } else {
        tally.fetch_add(to, 1);
      }
    }
    staying = t.reduce(staying, op::sum);
    for (int to = t.rank(); to <= own.places; to += t.size())
      counts(own.cell(to, tile)) = to == own.home ? staying : tally(to);
  }
};

/// Fills one place's row of a summary for the host. For each destination, that has where its
/// elements start. The last column has the position of the first bad key, or -1.
template <class Key>
struct summarise_starts {
  departures own;

  PLACID_FUNCTION void operator()(index_t column, view<const Key> keys, view<const index_t> starts,
                                  view<index_t, 2> summary) const {
    summary(own.home, column) =
        column <= own.places ? starts(own.cell(column, 0)) : first_bad_key(keys, starts);
  }

  [[nodiscard]] PLACID_FUNCTION index_t first_bad_key(const view<const Key>& keys,
                                                      const view<const index_t>& starts) const {
    const index_t good = starts(own.cell(own.places, 0));
    if (good == keys.size()) return -1;
    index_t tile = 0;
    while (tile + 1 < own.tiles.count && starts(own.cell(own.places, tile + 1)) == good) ++tile;
    index_t position = own.tiles.start(tile);
    while (own.destination_at(keys, position) != own.places) ++position;
    return position;
  }
};

/// An element of a tile that goes to another place.
struct leaver {
  std::int16_t in_tile;
  destination to;
};

template <class Key, class... T>
struct copy_in_order {
  departures own;

  /// `slots` gets the new position of each element of the tile.
  PLACID_FUNCTION void operator()(team t, index_t tile, view<const Key> keys,
                                  view<const index_t> starts, view<const T>... from, view<T>... to,
                                  view<index_t> slots, view<leaver> leavers,
                                  view<index_t> next) const {
    const index_t first = own.tiles.start(tile);
    const auto count = static_cast<int>(own.tiles.size(tile));
    for (int k = t.rank(); k < count; k += t.size()) slots(k) = own.destination_at(keys, first + k);
    for (int each = t.rank(); each <= own.places; each += t.size())
      next(each) = starts(own.cell(each, tile));
    t.sync();
    const int leaving = place_those_that_stay(t, count, next(own.home), slots, leavers);
    // One thread numbers all that go to a destination, which keeps them in order.
    for (int j = t.rank() <= own.places ? 0 : leaving; j < leaving; ++j) {
      const leaver each = leavers(j);
      if (each.to % t.size() == t.rank()) slots(each.in_tile) = next(each.to)++;
    }
    t.sync();
    (copy_tile(t, first, count, from, to, slots), ...);
  }

  /// Turns their destinations in `slots` into positions from `start` on. Lists the others, and
  /// returns how many those are.
  [[nodiscard]] PLACID_FUNCTION int place_those_that_stay(team t, int count, index_t start,
                                                          const view<index_t>& slots,
                                                          const view<leaver>& leavers) const {
    const int share = (departures::tile_size + t.size() - 1) / t.size();
    const int first = t.rank() * share;
    const int end = op::min(first + share, count);
    int leaving = 0;
    for (int k = first; k < end; ++k) leaving += slots(k) != own.home ? 1 : 0;
    for (int k = first, listed = t.exclusive_scan(leaving, op::sum); k < end; ++k) {
      if (slots(k) == own.home) {
        slots(k) = start + k - listed;
      } else {
        leavers(listed++) = {static_cast<std::int16_t>(k), static_cast<destination>(slots(k))};
      }
    }
    return t.reduce(leaving, op::sum);
  }

  template <class Element>
  PLACID_FUNCTION static void copy_tile(team t, index_t first, int count,
                                        const view<const Element>& from, const view<Element>& to,
                                        const view<index_t>& slots) {
    copy_by_team(
        t, count, [&](index_t k) { return address_at(from, first + k); },
        [&](index_t k) { return to.data() + slots(k); });
  }
};

}  // namespace placid::detail
