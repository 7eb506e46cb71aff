// Decides the shape and backing of new copies.
#include "plan/binder.hpp"

#include <algorithm>
#include <placid/error.hpp>

#include "base/arithmetic.hpp"
#include "base/scope_exit.hpp"
#include "base/text.hpp"

namespace placid::detail {

namespace {

/// A paged copy reserves addresses for its whole array.
constexpr std::size_t most_reserved = std::size_t{1} << 41;

instance* paged_copy(array_state& array, std::size_t account) {
  for (const replica& each : array.cells.at(array.shape.bounds.lo).replicas) {
    if (each.copy->account == account && each.copy->pages && !each.copy->owners) return each.copy;
  }
  return nullptr;
}

/// Memory that must stay anyway costs nothing, except where managed pages must come to a device.
bool has_spare_memory(const instance& copy, const request& wanted) {
  const bool visits = copy.kind == memory_kind::managed && wanted.user.is_device();
  const bool stays = copy.is_adopted() || copy.guards > 0;
  if (visits && stays)
    return copy.memory.span_of(wanted.room).size() > wanted.array->shape.bytes_of(wanted.room);
  if (stays || copy.owners) return false;
  return copy.pages || copy.memory.box != wanted.room;
}

}  // namespace

binder::binder(const topology& machine, task_graph& graph, device_set& devices, mover& copies,
               residency& books)
    : graph_(graph), machine_(machine), devices_(devices), mover_(copies), residency_(books) {
  for (std::size_t i = 0; i < machine.place_count(); ++i) {
    const place_id place = place_id::at_index(i);
    memories_.emplace_back(machine, graph, i, place, machine.kind_of(place));
  }
  memories_
      .emplace_back(machine, graph, pageable_account(), place_id::host(), memory_kind::pageable)
      .count_with(memories_[place_id::host().index()]);
}

/// Admission has checked the place. But host memory may be pageable, and the caller's closed to
/// peers.
bool binder::can_use(const instance& copy, place_id user) const {
  if (!user.is_device()) return true;
  if (copy.kind != memory_kind::device) return copy.kind != memory_kind::pageable;
  return !copy.is_foreign() || machine_.location_of(user) == machine_.location_of(copy.place);
}

bool binder::is_better(const instance& copy, const instance& other) {
  // Periodic reads can use no other, so writes must go there too.
  if (copy.has_margin != other.has_margin) return copy.has_margin;
  if (copy.is_adopted() != other.is_adopted()) return copy.is_adopted();
  return volume(copy.memory.box) > volume(other.memory.box);
}

/// What a guarded copy gained could not be evicted, and admission has not counted it.
bool binder::may_grow(const instance& copy, const place_memory& memory) {
  return copy.guards == 0 || memory.budget() == no_budget;
}

bool binder::has_pages(array_state& array, const place_memory& memory) {
  return paged_copy(array, memory.account()) != nullptr;
}

instance* binder::find(const request& wanted, bool is_exact) const {
  array_state& array = *wanted.array;
  instance* best = nullptr;
  for (const replica& each :
       array.cells.at(intersection(wanted.room, array.shape.bounds).lo).replicas) {
    instance& copy = *each.copy;
    if (copy.is_at(wanted.place, wanted.space) && !copy.is_ghost() && copy.holds(wanted.room) &&
        can_use(copy, wanted.user) && !(is_exact && has_spare_memory(copy, wanted)) &&
        (best == nullptr || is_better(copy, *best))) {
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
    return found != nullptr ? *found : make_room(wanted, false, priority);
  }
  for (const replica& each : array.cells.at(cells.lo).replicas) {
    instance& copy = *each.copy;
    const bool stays = copy.account == pageable_account() || copy.is_adopted();
    if (stays && copy.place == host && !copy.is_ghost() && copy.holds(cells)) return copy;
  }
  count(changes_, array);
  return make_in(memories_[pageable_account()], wanted, false, priority);
}

place_memory& binder::open(place_id place) {
  devices_.open(machine_.kind_of(place) == memory_kind::managed ? place_id::device(0) : place);
  return memories_[place.index()];
}

place_memory& binder::memory_at(place_id place, const data_place* extension) {
  if (extension == nullptr) return memories_[place.index()];
  const auto found = std::ranges::find(memories_, *extension, &place_memory::extension);
  return found != memories_.end()
             ? *found
             : memories_.emplace_back(machine_, graph_, memories_.size(), place,
                                      machine_.kind_of(place), *extension);
}

place_memory& binder::open(const request& wanted) {
  open(wanted.place);
  place_memory& memory = memory_at(wanted.place, wanted.owners == nullptr ? wanted.space : nullptr);
  const bool may_be_pageable =
      memory.account() == place_id::host().index() && !wanted.user.is_device();
  return may_be_pageable && !memory.has_room(round_up(wanted.bytes_of_room(), block_alignment))
             ? memories_[pageable_account()]
             : memory;
}

instance& binder::make_room(const request& wanted, bool is_exact, int priority) try {
  count(changes_, *wanted.array);
  if (wanted.owners != nullptr) return make_composite(wanted, priority);
  return make_in(open(wanted), wanted, is_exact, priority);
} catch (const refusal& problem) {
  throw refusal(
      concat("there is no room for ", name_cells(*wanted.array, wanted.room), ": ", problem.what()),
      problem.account, problem.bytes);
}

instance& binder::make_in(place_memory& memory, const request& wanted, bool is_exact,
                          int priority) {
  array_state& array = *wanted.array;
  const region& cells = wanted.room;
  const growth exact{cells, volume(cells), 0};
  const bool is_tight = residency_.is_pressed(memory.account()) || array.bytes > memory.budget();
  instance* made = is_exact ? nullptr : extend(wanted, memory);
  const growth grown = is_exact || made != nullptr ? exact : plan_growth(wanted, memory, is_tight);
  region around = grown.box;
  if (made == nullptr && !is_exact && wanted.space == nullptr &&
      contains(array.shape.bounds, grown.box)) {
    made = make_paged(wanted, memory, grown.box, is_tight);
  }
  if (made == nullptr && grown.roomy != cells &&
      memory.has_room(round_up(array.shape.bytes_of(grown.roomy), block_alignment))) {
    try {
      made = &make_compact(wanted, memory, grown);
      around = grown.roomy;
    } catch (const refusal&) {  // NOLINT(bugprone-empty-catch): the exact size may still fit
    }
  }
  if (made == nullptr) made = &make_compact(wanted, memory, exact);
  absorb_into(array, *made, around, priority);
  if (made->has_margin && wanted.space == nullptr) absorb_paged(array, *made, priority);
  return *made;
}

/// Null if pages would cost much more than the cells: a small region, or a thin one such as a
/// block of columns. The whole of an array needs no paging either, unless it is paged already.
///
/// Where memory is tight, pages are only mended. An evicted block can pass to its next owner in
/// stream order, but pages must wait for the host to unmap them.
instance* binder::make_paged(const request& wanted, place_memory& memory, const region& grown,
                             bool is_tight) {
  array_state& array = *wanted.array;
  const array_shape& shape = array.shape;
  const region& cells = wanted.room;
  if (memory.place() == place_id::managed() || array.bytes > most_reserved || memory.is_outside() ||
      (array.is_plain && memory.place().is_device()))
    return nullptr;
  layout whole = shape.dense(shape.bounds);
  const std::size_t page = memory.page();
  const auto allowance = [&](const region& box) { return shape.bytes_of(box) / 4 * 5; };
  const bool dense = shape.bytes_of(grown) >= std::max(page, mib) &&
                     whole.span_of(grown).size() <= allowance(grown);
  const byte_range span = whole.span_of(dense ? grown : cells);
  const std::size_t spanned = round_up(span.end, page) - round_down(span.begin, page);

  instance* paged = paged_copy(array, memory.account());
  const std::size_t missing = paged != nullptr ? paged->pages->missing_bytes(span) : spanned;
  if (is_tight && missing > spanned / 2) return nullptr;
  // The host takes no more pinned pages than there is room for, since it has others.
  if (memory.place() == place_id::host() && !memory.has_room(missing)) return nullptr;
  if (paged == nullptr) {
    if (!dense || grown == shape.bounds) return nullptr;
    instance made{memory.place(), memory.kind(), whole};
    made.pages =
        std::make_shared<page_range>(machine_, memory.place(), memory.kind(), array.bytes, true);
    made.memory.base = made.pages->base();
    made.account = memory.account();
    paged = &array.add_copy(std::move(made));
  } else if (!contains(paged->memory.box, grown) || !may_grow(*paged, memory)) {
    return nullptr;  // an array can outgrow its addresses
  } else if (!dense) {
    // A halo just past the pages in use belongs with them.
    if (missing == spanned || missing > allowance(cells) + 2 * page) return nullptr;
  }
  if (memory.place().is_device()) residency_.touch(*paged, cells, false);
  back(array, *paged, memory, span);
  return paged;
}

void binder::back(array_state& array, instance& copy, place_memory& memory, byte_range wanted) {
  const scope_exit note_mappings([&] {
    for (const byte_range& mapping : copy.pages->mappings_in(wanted)) {
      if (copy.parts.contains(mapping.begin)) continue;
      const std::vector<region> boxes = boxes_in(copy.memory, array.shape.order, mapping);
      region cells = boxes.front();
      for (const region& each : boxes) cells = hull(cells, each);
      residency_.add(array, copy, memory.account(), holding::form::mapping, mapping, cells);
    }
  });
  memory.back(*copy.pages, wanted);
}

instance binder::allocate(const request& wanted, place_memory& memory, const layout& cells) {
  const std::size_t bytes = cells.span_of(cells.box).end;
  const bool is_whole = wanted.array != nullptr && cells.box == wanted.array->shape.bounds;
  place_memory::lease leased =
      memory.allocate(bytes, is_whole, wanted.array != nullptr && wanted.array->is_plain);
  instance made{wanted.place, memory.kind(), cells};
  made.memory.base = leased.bytes.data;
  made.pooled = std::move(leased.bytes);
  made.earlier_users = std::move(leased.users);
  made.account = memory.account();
  made.is_pooled = made.pooled.origin == block_origin::pool;
  if (made.is_pooled) return made;

  scope_exit undo([&] { memory.release({made.pooled, {}}, bytes); });
  if (wanted.space != nullptr) made.space = *wanted.space;
  const memory_info found = machine_.inspect(made.memory.base, bytes);
  made.kind = found.kind;
  const bool is_there =
      wanted.place.is_device()
          ? found.kind == memory_kind::device && found.gpu == machine_.location_of(wanted.place)
          : found.kind != memory_kind::device;
  if (!is_there || !can_use(made, wanted.user)) {
    throw device_error(concat(wanted.place_name(), " allocated memory that is not at ",
                              wanted.place.name(), ", or that ", wanted.user.name(),
                              " cannot address"));
  }
  undo.dismiss();
  return made;
}

instance& binder::make_compact(const request& wanted, place_memory& memory, const growth& plan) {
  array_state& array = *wanted.array;
  instance made = allocate(wanted, memory, array.shape.dense(plan.roomy));
  made.used_cells = plan.used_cells;
  made.growths = plan.growths;
  made.has_margin = !contains(array.shape.bounds, plan.roomy);
  instance& copy = array.add_copy(std::move(made));
  residency_.add(array, copy, copy.account, holding::form::block,
                 {0, array.shape.bytes_of(plan.roomy)}, plan.roomy);
  return copy;
}

instance& binder::ghost_of(array_state& array, instance& copy, const wrap_counts& wraps) {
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

void binder::absorb_into(array_state& array, instance& copy, const region& around, int priority) {
  index_t absorbed_cells = 0;
  for (instance* other : movable_copies(array, around, copy.account)) {
    if (other == &copy || !copy.holds(other->memory.box)) continue;
    absorbed_cells += other->used_cells;
    mover_.carry_over(array, *other, copy, priority);
    release(array, *other);
  }
  copy.used_cells = std::min(std::max(copy.used_cells, absorbed_cells), volume(copy.memory.box));
}

/// A paged copy has no room for a margin, so it gives way if nothing else of it is in use.
void binder::absorb_paged(array_state& array, instance& copy, int priority) {
  instance* paged = paged_copy(array, copy.account);
  if (paged == nullptr || paged->guards > 0) return;
  bool fits = true;
  array.cells.inspect(array.cells_in(*paged), [&](cell& each, const region& part) {
    fits &= !each.in(paged).valid || copy.holds(part);
  });
  if (!fits) return;
  mover_.carry_over(array, *paged, copy, priority);
  release(array, *paged);
}

void binder::retire_parts(instance& copy, const std::vector<holding*>& parts,
                          std::vector<op_ref>& users) {
  std::map<std::size_t, std::vector<byte_range>> by_account;
  for (holding* each : parts) {
    if (each->kind == holding::form::visit) {
      place_memory& device = memories_[each->account];
      // Freed managed pages stay where they are, which matters only where memory is limited.
      if (copy.is_compact() &&
          (device.budget() != no_budget || residency_.is_pressed(each->account))) {
        mover_.move_managed(*each->array, copy, each->span, device.place(), place_id::host(),
                            users);
        users.push_back(copy.last_move);
      }
      device.dismiss_visitor(each->span.size(), users);
    } else {
      by_account[each->account].push_back(each->span);
    }
    residency_.remove(*each);
  }
  for (auto& [account, mappings] : by_account)
    memories_[account].retire(copy.pages, std::move(mappings), users);
}

void binder::release_mapping(holding& gone) {
  count(removals_, *gone.array);
  array_state& array = *gone.array;
  instance& copy = *gone.copy;
  for (const region& cells : boxes_in(copy.memory, array.shape.order, gone.span)) {
    array.cells.update(cells,
                       [&](cell& each, const region& /*part*/) { each.in(&copy).valid = false; });
  }
  // A copy engine wants the gaps between its rows mapped too, so whole rows count.
  region rows = copy.memory.box;
  rows.lo[array.slowest()] = gone.cells.lo[array.slowest()];
  rows.hi[array.slowest()] = std::min(rows.hi[array.slowest()], gone.cells.hi[array.slowest()]);
  std::vector<op_ref> users = copy.earlier_users;
  array.cells.inspect(rows, [&](cell& each, const region& /*part*/) {
    each.in(&copy).append_unfinished_users(users);
  });
  tidy_users(users);
  retire_parts(copy, {&gone}, users);
  if (copy.parts.empty()) release(array, copy);
}

void binder::release(array_state& array, instance& copy) {
  count(removals_, array);
  std::vector<op_ref> users;
  for (instance* ghost : copy.ghosts) array.remove_copy(*ghost, users);
  const std::size_t bytes = copy.whole != nullptr ? copy.whole->span.size() : 0;
  if (copy.whole != nullptr) residency_.remove(*copy.whole);
  instance removed = array.remove_copy(copy, users);
  if (!removed.parts.empty()) {
    for (const auto& [begin, each] : removed.parts) each->copy = &removed;
    retire_parts(removed, parts_in(removed, {0, no_budget}), users);
  }
  if (removed.is_compact())
    memories_[removed.account].release({std::move(removed.pooled), std::move(users)}, bytes);
}

}  // namespace placid::detail
