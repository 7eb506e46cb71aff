// Compares the copies that have a value, by box or row by row.
#include "residency/source_finder.hpp"

#include <algorithm>
#include <tuple>

#include "coherence/row_holders.hpp"

namespace placid::detail {

namespace {

constexpr int staging = 1'000'000;  // slower than any link
constexpr int unreachable = 2 * staging;

/// Some rows of a box. Their set is left out if they are all of it.
wanted_cells narrowed(const array_state& array, const wanted_cells& box, const row_set& rows) {
  const int d = array.slowest();
  return {box.copy, with_rows(box.cells, d, rows.hull()),
          rows.size() == extent(box.cells, d) ? row_set() : rows};
}

/// Whether the source of such a transfer may be freed, or made stale, without anyone seeing it
/// fail.
bool takes_over(transfer_reason reason) {
  using enum transfer_reason;
  return reason == eviction || reason == migration || reason == write_back || reason == wait ||
         reason == rearrangement;
}

std::span<const place_id> places_of(const instance& copy) {
  return copy.owners ? std::span(copy.owners->members()) : std::span(&copy.place, 1);
}

}  // namespace

int source_finder::distance(const instance& from, const instance& to) const {
  int slowest = 0;
  for (const place_id source : places_of(from)) {
    for (const place_id target : places_of(to)) {
      // One of the two devices must be able to address both sides.
      const bool both_closed = from.is_foreign() && to.is_foreign() && source.is_device() &&
                               target.is_device() &&
                               machine_.location_of(source) != machine_.location_of(target);
      if (both_closed || !machine_.linked(source, target)) return unreachable;
      slowest = std::max(slowest, machine_.link_rank(source, target));
    }
  }
  return from.kind == memory_kind::pageable && to.place.is_device() ? staging : slowest;
}

bool source_finder::can_copy(const instance& from, const instance& to) const {
  return distance(from, to) != unreachable;
}

void source_finder::note_stale(const replica& source, const wanted_cells& target) {
  const bool sound = !graph_.keeps_writers() && source.writer.is_finished() &&
                     !failures_.find(source.writer.serial);
  stale_.push_back({target, source.copy, nullptr, sound ? 0 : source.writer.serial});
}

/// Rows of different writers go together, unless that could lose some that are sound.
void source_finder::note_stale(const array_state& array, const replica& source,
                               const wanted_cells& box, row_set rows) {
  if (!source.authors) return note_stale(source, narrowed(array, box, rows));
  for (const auto& [writer, written] : source.authors.all()) {
    // In this order, since the writer may fail and finish between the two questions.
    const bool goes_apart =
        (takes_over(reason_) && !writer.is_finished()) || failures_.find(writer.serial);
    const row_set own = goes_apart ? rows & written : row_set();
    if (own) stale_.push_back({narrowed(array, box, own), source.copy, nullptr, writer.serial});
    rows = rows - own;
  }
  if (rows) stale_.push_back({narrowed(array, box, rows), source.copy, nullptr, 0});
}

/// The replica that is nearest to `to`, or null, and its distance. Among those at the same device
/// it is the newest, so that the memory of an old window can pass on.
std::pair<const replica*, int> source_finder::nearest_source(const cell& held, const instance& to) {
  std::pair<const replica*, int> best{nullptr, unreachable + 1};
  for (const replica& source : held.replicas) {
    if (!source.valid || source.copy->is_ghost()) continue;
    const int found = distance(*source.copy, to);
    const bool is_beside = to.place.is_device() && source.copy->place == to.place;
    if (found < best.second || (found == best.second && is_beside)) best = {&source, found};
  }
  return best;
}

/// Among sources that are equally near, a row comes from where it was written. So it need not wait
/// for another transfer, and each pair of places has one.
void source_finder::note_stale_rows(const array_state& array, cell& held,
                                    const wanted_cells& target,
                                    std::vector<wanted_cells>& out_of_reach) {
  const row_set named = target.rows.within(rows_in(target.cells, array.slowest()));
  if (target.rows && !named) return;
  row_holders holders(array, held, target.cells, named);
  row_set stale = (named ? named : holders.all()) - holders.in(target.copy).valid;
  if (const row_set filled = stale & holders.filled()) {
    stale_.push_back({narrowed(array, target, filled), nullptr, holders.filling().get(), 0});
    stale = stale - filled;
  }
  std::vector<std::tuple<int, bool, const held_rows*>> sources;  // true for those that only fetched
  for (const held_rows& each : holders.copies()) {
    if (!stale || !each.valid || each.copy->is_ghost()) continue;
    const int far = distance(*each.copy, *target.copy);
    sources.insert(sources.end(), {{far, false, &each}, {far, true, &each}});
  }
  std::ranges::sort(sources);
  for (const auto& [far, only_fetched, source] : sources) {
    const bool has_all = source->valid == holders.all() && !source->original;
    const row_set found = stale & (only_fetched || has_all ? source->valid : source->original);
    if (!found) continue;
    far == unreachable ? out_of_reach.push_back(narrowed(array, target, found))
                       : note_stale(array, held.in(source->copy), target, found);
    stale = stale - found;
  }
}

std::vector<wanted_cells> source_finder::find(array_state& array,
                                              std::span<const wanted_cells> wanted,
                                              transfer_reason reason) {
  std::vector<wanted_cells> out_of_reach;
  std::vector<region> whole_boxes;  // that are out of reach
  reason_ = reason;
  stale_.clear();
  for (const wanted_cells& next : wanted) {
    array.cells().inspect(next.cells, [&](cell& each, const region& part) {
      if (failures_.any_spoiled()) drop_failed_copies(array, each, failures_);
      if (each.in(next.copy).valid) return;
      if (next.rows || each.is_by_rows()) [[unlikely]]
        return note_stale_rows(array, each, {next.copy, part, next.rows}, out_of_reach);
      if (each.filling)
        return stale_.push_back({{next.copy, part}, nullptr, each.filling.get(), 0});
      const auto [nearest, least] = nearest_source(each, *next.copy);
      if (least == unreachable) {
        whole_boxes.push_back(part);
      } else if (nearest != nullptr) {
        note_stale(*nearest, {next.copy, part});
      }
    });
  }
  if (!whole_boxes.empty()) coalesce(whole_boxes);
  for (const region& cells : whole_boxes) out_of_reach.push_back({nullptr, cells});
  return out_of_reach;
}

void source_finder::find_in(array_state& array, instance& from, instance& to) {
  reason_ = transfer_reason::rearrangement;
  stale_.clear();
  array.cells().inspect(array.cells_in(from), [&](cell& each, const region& part) {
    if (each.is_by_rows()) {
      row_holders holders(array, each, part);
      if (const row_set rows = holders.in(&from).valid - holders.in(&to).valid)
        note_stale(array, each.in(&from), {&to, part}, rows);
    } else if (each.in(&from).valid && !each.in(&to).valid) {
      note_stale(each.in(&from), {&to, part});
    }
  });
}

}  // namespace placid::detail
