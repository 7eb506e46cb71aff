// The loops of a stable counting sort of one place's elements, by the places that they go to.
#pragma once

#include <cstdint>
#include <placid/detail/algorithms/blocks.hpp>
#include <placid/detail/algorithms/team_copy.hpp>

namespace placid::detail {

/// A place's number in its grid. One past the last stands for a key that names none.
using destination = std::int16_t;

/// The elements that are now at the place `home`. Their table has a cell for each destination and
/// tile, in that order. It first holds counts, and after a scan where those elements start.
struct place_share {
  /// A thread's share is odd, so that neighbouring threads use different banks of shared memory.
  static constexpr int tile_size = copying_threads * 7;

  cuts tiles;  // one for each team
  int home;
  int places;

  [[nodiscard]] PLACID_FUNCTION int destinations() const { return places + 1; }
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
  place_share here;

  PLACID_FUNCTION void operator()(team t, index_t tile, view<const Key> keys, view<index_t> counts,
                                  view<int> tally) const {
    for (int to = t.rank(); to <= here.places; to += t.size()) tally(to) = 0;
    t.sync();
    int staying = 0;
    for (index_t i = here.tiles.start(tile) + t.rank(); i < here.tiles.start(tile + 1);
         i += t.size()) {
      const int to = here.destination_at(keys, i);
      if (to == here.home) {
        ++staying;
      } else {
        tally.fetch_add(to, 1);
      }
    }
    staying = t.reduce(staying, op::sum);  // which is also the barrier for `tally`
    for (int to = t.rank(); to <= here.places; to += t.size())
      counts(here.cell(to, tile)) = to == here.home ? staying : tally(to);
  }
};

/// Fills one place's row of a summary for the host. For each destination, that has where its
/// elements start. The last column has the position of the first bad key, or -1.
template <class Key>
struct summarise_starts {
  place_share here;

  PLACID_FUNCTION void operator()(index_t column, view<const Key> keys, view<const index_t> starts,
                                  view<index_t, 2> summary) const {
    summary(here.home, column) =
        column <= here.places ? starts(here.cell(column, 0)) : first_bad_key(keys, starts);
  }

  [[nodiscard]] PLACID_FUNCTION index_t first_bad_key(const view<const Key>& keys,
                                                      const view<const index_t>& starts) const {
    const index_t good = starts(here.cell(here.places, 0));
    if (good == keys.size()) return -1;
    index_t tile = 0;
    while (tile + 1 < here.tiles.count && starts(here.cell(here.places, tile + 1)) == good) ++tile;
    index_t position = here.tiles.start(tile);
    while (here.destination_at(keys, position) != here.places) ++position;
    return position;
  }
};

/// An element of a tile that goes to another place.
struct alignas(4) leaver {
  std::int16_t in_tile;
  destination to;
};

template <class Key, class... T>
struct copy_in_order {
  place_share here;

  /// `slots` has a cell for each element of the tile: first its destination, then its new position.
  PLACID_FUNCTION void operator()(team t, index_t tile, view<const Key> keys,
                                  view<const index_t> starts, view<const T>... from, view<T>... to,
                                  view<index_t> slots, view<leaver> leavers,
                                  view<index_t> next) const {
    const index_t first = here.tiles.start(tile);
    const auto count = static_cast<int>(here.tiles.size(tile));
    for (int k = t.rank(); k < count; k += t.size())
      slots(k) = here.destination_at(keys, first + k);
    for (int each = t.rank(); each <= here.places; each += t.size())
      next(each) = starts(here.cell(each, tile));
    t.sync();
    const int leaving = place_those_that_stay(t, count, next(here.home), slots, leavers);
    if (const int helpers = t.size() / here.destinations(); helpers > 1 && leaving > t.size()) {
      place_many_leavers(t, helpers, leaving, leavers, next, slots);
    } else if (t.rank() < here.destinations()) {
      place_leavers(t, leaving, leavers, next, slots);
    }
    t.sync();
    (copy_tile(t, first, count, from, to, slots), ...);
  }

  /// Turns their destinations in `slots` into positions from `start` on. Lists the others, and
  /// returns how many those are, after a barrier.
  [[nodiscard]] PLACID_FUNCTION int place_those_that_stay(team t, int count, index_t start,
                                                          const view<index_t>& slots,
                                                          const view<leaver>& leavers) const {
    const int share = (place_share::tile_size + t.size() - 1) / t.size();
    const int first = t.rank() * share;
    const int end = op::min(first + share, count);
    int leaving = 0;
    for (int k = first; k < end; ++k) leaving += slots(k) != here.home ? 1 : 0;
    for (int k = first, listed = t.exclusive_scan(leaving, op::sum); k < end; ++k) {
      if (slots(k) == here.home) {
        slots(k) = start + k - listed;
      } else {
        leavers(listed++) = {static_cast<std::int16_t>(k), static_cast<destination>(slots(k))};
      }
    }
    return t.reduce(leaving, op::sum);
  }

  /// One thread numbers all that go to a destination, which keeps them in order.
  PLACID_FUNCTION static void place_leavers(team t, int count, const view<leaver>& leavers,
                                            const view<index_t>& next, const view<index_t>& slots) {
    for (int j = 0; j < count; ++j) {
      const leaver each = leavers(j);
      if (each.to % t.size() == t.rank()) slots(each.in_tile) = next(each.to)++;
    }
  }

  /// The same for a long list, of which each of a destination's `helpers` threads takes a stretch.
  PLACID_FUNCTION static void place_many_leavers(team t, int helpers, int count,
                                                 const view<leaver>& leavers,
                                                 const view<index_t>& next,
                                                 const view<index_t>& slots) {
    const int to = t.rank() / helpers;
    const int first = t.rank() % helpers * count / helpers;
    const int end = (t.rank() % helpers + 1) * count / helpers;
    int found = 0;
    for (int j = first; j < end; ++j) found += leavers(j).to == to ? 1 : 0;
    // The scan also counts those for earlier destinations, so the first helper takes them off.
    int before = t.exclusive_scan(found, op::sum);
    if (t.rank() % helpers == 0 && to < next.size()) next(to) -= before;
    t.sync();
    for (int j = first; j < end; ++j) {
      if (leavers(j).to == to) slots(leavers(j).in_tile) = next(to) + before++;
    }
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
