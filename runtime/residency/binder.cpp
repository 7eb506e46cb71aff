// Decides the shape and backing of new copies.
#include "residency/binder.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/text.hpp"

namespace placid::detail {

namespace {

/// A paged copy reserves addresses for its whole array.
constexpr std::size_t most_reserved = std::size_t{1} << 41;

/// Whether the copy takes more memory than the request needs. Memory that cannot be evicted does
/// not count, except for managed pages that must come to a device.
bool has_spare_memory(const instance& copy, const request& wanted) {
  const bool visits = copy.kind == memory_kind::managed && wanted.user.is_device();
  const bool stays = copy.is_adopted() || copy.guards > 0;
  if (visits && stays)
    return copy.memory.span_of(wanted.room).size() > wanted.array->shape.bytes_of(wanted.room);
  if (stays || copy.owners || (wanted.is_sparse && copy.pages)) return false;
  return copy.pages || copy.memory.box != wanted.room;
}

bool suits_better(const request& wanted, const instance& copy, const instance& other) {
  if (wanted.is_packed && is_packed_in(wanted, copy) != is_packed_in(wanted, other))
    return is_packed_in(wanted, copy);
  return is_better(copy, other);
}

}  // namespace

instance* paged_copy(array_state& array, std::size_t account) {
  for (const replica& each : array.cells().at(array.shape.bounds.lo).replicas) {
    if (each.copy->account == account && each.copy->pages && !each.copy->owners) return each.copy;
  }
  return nullptr;
}

bool is_better(const instance& copy, const instance& other) {
  // Periodic reads can use no other, so writes must go there too.
  if (copy.has_margin != other.has_margin) return copy.has_margin;
  if (copy.is_adopted() != other.is_adopted()) return copy.is_adopted();
  return volume(copy.memory.box) > volume(other.memory.box);
}

instance& ghost_of(array_state& array, instance& copy, const wrap_counts& wraps) {
  const auto found = std::ranges::find(copy.ghosts, wraps, &instance::wraps);
  if (found != copy.ghosts.end()) return **found;
  const region& bounds = array.shape.bounds;
  instance ghost{copy.place, copy.kind, copy.memory};
  ghost.account = copy.account;
  ghost.space = copy.space;
  ghost.is_pooled = copy.is_pooled;
  ghost.earlier_users = copy.earlier_users;
  ghost.wraps = wraps;
  ghost.memory.box = intersection(shifted(copy.memory.box, wraps, bounds, -1), bounds);
  ghost.memory.base = copy.memory.address_of(shifted(ghost.memory.box, wraps, bounds).lo);
  return *copy.ghosts.emplace_back(&array.add_copy(std::move(ghost)));
}

instance* binder::find(const request& wanted, bool is_exact) const {
  array_state& array = *wanted.array;
  instance* best = nullptr;
  for (const replica& each :
       array.cells().at(intersection(wanted.room, array.shape.bounds).lo).replicas) {
    instance& copy = *each.copy;
    if (copy.is_at(wanted.place, wanted.space) && !copy.is_ghost() && wanted.fits(copy) &&
        store_.can_use(copy, wanted.user) && !(is_exact && has_spare_memory(copy, wanted)) &&
        (best == nullptr || suits_better(wanted, copy, *best))) {
      best = &copy;
    }
  }
  return best;
}

instance& binder::bind_at_host(array_state& array, const region& cells, int priority,
                               std::optional<std::size_t> leaving) {
  const place_id host = place_id::host();
  const request wanted(&array, access_mode::read, cells, host, host);
  if (leaving != host.index()) {
    instance* found = find(wanted, false);
    return found != nullptr ? *found : make(wanted, false, priority);
  }
  for (const replica& each : array.cells().at(cells.lo).replicas) {
    instance& copy = *each.copy;
    const bool stays = copy.account == store_.accounts.pageable().account() || copy.is_adopted();
    if (stays && copy.place == host && !copy.is_ghost() && copy.holds(cells)) return copy;
  }
  store_.note_addition(array);
  return make_in(store_.accounts.pageable(), wanted, false, priority);
}

instance& binder::make(const request& wanted, bool is_exact, int priority) try {
  store_.note_addition(*wanted.array);
  if (wanted.owners != nullptr) return make_composite(store_, wanted, priority);
  return make_in(store_.open(wanted), wanted, is_exact, priority);
} catch (const allocation_failure& problem) {
  throw allocation_failure(
      concat("there is no room for ", name_cells(*wanted.array, wanted.room), ": ", problem.what()),
      problem.account, problem.bytes);
}

instance& binder::make_in(place_memory& memory, const request& wanted, bool is_exact,
                          int priority) {
  array_state& array = *wanted.array;
  const region& cells = wanted.room;
  const instance_shape exact = instance_shape::exact(cells);
  const bool is_tight = store_.index.is_pressed(memory.account()) || array.bytes > memory.budget();
  instance* made = wanted.is_sparse ? make_sparse(wanted, memory) : nullptr;
  if (made == nullptr && !is_exact) made = extend_copy(store_, wanted, memory);
  instance_shape grown = exact;
  const bool has_others = !array.copies.empty();
  if (!is_exact && made == nullptr && has_others) {
    const std::optional<instance_shape> joined = thin_fragments(store_, wanted, memory);
    grown = joined ? *joined : choose_shape(wanted, memory, is_tight);
  }
  region around = grown.box;
  if (made == nullptr && !is_exact && wanted.space == nullptr &&
      contains(array.shape.bounds, grown.box)) {
    made = make_paged(wanted, memory, grown.box, is_tight);
  }
  if (made == nullptr && grown.allocated != cells &&
      memory.has_room_for_block(array.shape.bytes_of(grown.allocated))) {
    try {
      made = &store_.make_compact(wanted, memory, grown);
      around = grown.allocated;
    } catch (const allocation_failure&) {  // NOLINT(bugprone-empty-catch)
      // The exact size may still fit.
    }
  }
  if (made == nullptr) made = &store_.make_compact(wanted, memory, exact);
  if (has_others) absorb_into(array, *made, around, priority);
  if (made->has_margin && wanted.space == nullptr) absorb_paged(array, *made, priority);
  return *made;
}

bool binder::may_page(const array_state& array, const place_memory& memory) const {
  return memory.place() != place_id::managed() &&
         !store_.machine.allocates_plainly(memory.kind()) && array.bytes <= most_reserved &&
         !memory.is_outside() && !(array.is_plain && memory.place().is_device());
}

instance& binder::add_paged(array_state& array, const place_memory& memory) {
  instance made{memory.place(), memory.kind(), array.shape.dense(array.shape.bounds)};
  made.pages = std::make_shared<page_range>(store_.machine, memory.place(), memory.kind(),
                                            array.bytes, true);
  made.memory.base = made.pages->base();
  made.account = memory.account();
  return array.add_copy(std::move(made));
}

/// Pages behind just the stretches that via() names. Null if the place cannot have them.
instance* binder::make_sparse(const request& wanted, place_memory& memory) {
  array_state& array = *wanted.array;
  if (!may_page(array, memory)) return nullptr;
  instance* paged = paged_copy(array, memory.account());
  if (paged == nullptr) {
    paged = &add_paged(array, memory);
  } else if (!contains(paged->memory.box, wanted.room) || !may_grow(*paged, memory)) {
    return nullptr;
  }
  if (memory.place().is_device())
    wanted.for_each_backed([&](const region& each) { store_.index.touch(*paged, each, false); });
  wanted.for_each_backed(
      [&](const region& each) { store_.back(array, *paged, memory, paged->memory.span_of(each)); });
  return paged;
}

/// Null if pages would cost much more than the cells: a small region, or a thin one such as a
/// block of columns. The whole of an array needs no paging either, unless it is paged already.
///
/// Where memory is tight, pages are added only if at least half of those needed are there already.
/// An evicted block can pass to its next owner in stream order, but pages must wait for the host to
/// unmap them.
instance* binder::make_paged(const request& wanted, place_memory& memory, const region& grown,
                             bool is_tight) {
  array_state& array = *wanted.array;
  const array_shape& shape = array.shape;
  const region& cells = wanted.room;
  if (!may_page(array, memory)) return nullptr;
  const layout whole = shape.dense(shape.bounds);
  const std::size_t page = memory.page();
  const auto allowance = [&](const region& box) { return shape.bytes_of(box) / 4 * 5; };
  const bool dense = shape.bytes_of(grown) >= std::max(page, mib) &&
                     whole.span_of(grown).size() <= allowance(grown);
  const byte_range span = whole.span_of(dense ? grown : cells);
  const std::size_t spanned = round_up(span.end, page) - round_down(span.begin, page);

  instance* paged = paged_copy(array, memory.account());
  const std::size_t missing = paged != nullptr ? paged->pages->missing_bytes(span) : spanned;
  if (is_tight && missing > spanned / 2) return nullptr;
  // The host evicts nothing for pinned pages, since it can use pageable memory instead.
  if (memory.place() == place_id::host() && !memory.has_room(missing)) return nullptr;
  if (paged == nullptr) {
    if (!dense || grown == shape.bounds) return nullptr;
    paged = &add_paged(array, memory);
  } else if (!contains(paged->memory.box, grown) || !may_grow(*paged, memory)) {
    return nullptr;  // an array can outgrow its addresses
  } else if (!dense) {
    // A halo just past the pages in use belongs with them.
    if (missing == spanned || missing > allowance(cells) + 2 * page) return nullptr;
  }
  if (memory.place().is_device()) store_.index.touch(*paged, cells, false);
  store_.back(array, *paged, memory, span);
  return paged;
}

void binder::absorb_into(array_state& array, instance& copy, const region& around, int priority) {
  index_t absorbed_cells = 0;
  for (instance* other : movable_copies(array, around, copy.account)) {
    if (other == &copy || !copy.holds(other->memory.box)) continue;
    absorbed_cells += other->used_cells;
    store_.replace(array, *other, copy, priority);
  }
  copy.used_cells = std::min(std::max(copy.used_cells, absorbed_cells), volume(copy.memory.box));
}

/// A paged copy has no room for a margin, so `copy` replaces it if that holds all of its values.
void binder::absorb_paged(array_state& array, instance& copy, int priority) {
  instance* paged = paged_copy(array, copy.account);
  if (paged == nullptr || paged->guards > 0) return;
  bool fits = true;
  array.cells().inspect(array.cells_in(*paged), [&](cell& each, const region& part) {
    fits &= !each.has_values_in(each.in(paged)) || copy.holds(part);
  });
  if (!fits) return;
  store_.replace(array, *paged, copy, priority);
}

void binder::fetch_to_host(array_state& array, const region& cells, const row_set& rows,
                           int priority, transfer_cause cause, std::optional<std::size_t> leaving) {
  fetch(array,
        std::array{wanted_cells{&bind_at_host(array, cells, priority, leaving), cells, rows}},
        priority, cause);
}

void binder::fetch(array_state& array, std::span<const wanted_cells> wanted, int priority,
                   transfer_cause cause) {
  const std::vector<wanted_cells> out_of_reach =
      store_.transfers.fetch(array, wanted, priority, cause);
  if (out_of_reach.empty()) return;
  // The host's copy stays valid, so other devices without a link need no second download.
  for (const wanted_cells& each : out_of_reach)
    fetch_to_host(array, each.cells, each.rows, priority, cause);
  fetch(array, wanted, priority, cause);
}

}  // namespace placid::detail
