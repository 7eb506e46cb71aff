// Copies follow an array that changes length, in place.
#include <algorithm>

#include "residency/binder.hpp"

namespace placid::detail {

namespace {

/// Gives up the copy's rows from `end` on, some of which may be its margin.
void cut(instance_store& store, array_state& array, instance& copy, index_t end) {
  const int d = array.slowest();
  region& box = copy.memory.box;
  const region lost = intersection(with_rows(box, d, {end, box.hi[d]}), array.shape.bounds);
  if (!is_empty(lost)) array.leave(copy, lost, copy.earlier_users);
  tidy_users(copy.earlier_users);
  box.hi[d] = end;
  const std::size_t bytes = array.shape.bytes_of(box);

  // Work on the rows that stay touches no mapping that goes.
  std::vector<evictable*> beyond = parts_in(copy, {bytes, no_budget});
  std::erase_if(beyond, [&](const evictable* each) { return each->span.begin < bytes; });
  store.retire_parts(copy, beyond, copy.earlier_users);
  if (evictable* whole = copy.whole) {
    whole->cells = box;
    whole->span.end = store.accounts[copy.account].shrink(copy.pooled, whole->span.end, bytes,
                                                          copy.earlier_users);
    copy.used_cells = std::min(copy.used_cells, volume(box));
  }
}

/// A block whose pages cannot be cut gives way to a smaller one, once over half of it is unused.
void replace_if_oversized(instance_store& store, array_state& array, instance& copy) {
  place_memory& memory = store.accounts[copy.account];
  const data_place space = copy.space;
  request wanted(&array, access_mode::read, copy.memory.box, copy.place, copy.place.processor());
  if (space.is_extension()) wanted.space = &space;
  if (copy.whole->span.size() <= 2 * wanted.bytes_of_room()) return;
  try {
    instance& smaller = store.make_compact(wanted, memory, {wanted.room, copy.used_cells, 0});
    store.replace(array, copy, smaller, 0);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it stays until it is evicted
  }
}

void pass_on(instance_store& store, const array_state& from, array_state& to, instance& copy) {
  const int d = from.slowest();
  region& box = copy.memory.box;
  const index_t covered = std::min(box.hi[d], from.shape.bounds.hi[d]);
  if (copy.owners) {
    copy.is_outdated = true;
  } else if (copy.pages && to.bytes <= copy.pages->size()) {
    box.hi[d] = to.shape.bounds.hi[d];
  }
  const region added = intersection(with_rows(box, d, {covered, box.hi[d]}), to.shape.bounds);
  if (!is_empty(added)) to.enter(copy, added);
  copy.has_margin = !contains(to.shape.bounds, box);
  // The last mapping may have room for more rows than it had.
  if (copy.pages && !copy.parts.empty()) {
    evictable& last = *copy.parts.rbegin()->second;
    last.cells = hull(last.cells, hull(boxes_in(copy.memory, to.shape.order, last.span)));
  }
  store.index.move_to(to, copy);
}

}  // namespace

/// Growth takes no memory here: see extend_copy().
void resize_copies(instance_store& store, array_state& from, array_state& to) {
  const int d = from.slowest();
  const index_t end = to.shape.bounds.hi[d];
  std::vector<instance*> copies;
  for (const std::unique_ptr<instance>& each : from.copies) {
    if (!each->is_ghost()) copies.push_back(each.get());
  }
  std::vector<instance*> shortened;
  for (instance* copy : copies) {
    // Ghosts stand for cells at the array's far edge, which has moved.
    for (instance* ghost : std::exchange(copy->ghosts, {}))
      from.remove_copy(*ghost, copy->earlier_users);
    if (to.is_empty || copy->memory.box.lo[d] >= end) {
      store.release(from, *copy);
    } else if (copy->memory.box.hi[d] > end) {
      cut(store, from, *copy, end);
      if (copy->is_compact()) shortened.push_back(copy);
    }
  }
  to.history = from.history;
  if (from.is_empty || to.is_empty) return;

  to.cells().assign(from.cells());
  to.copies = std::exchange(from.copies, {});
  to.until_thinning = std::move(from.until_thinning);
  to.evicted = std::move(from.evicted);
  to.fillings = from.fillings;
  to.has_grown = from.has_grown || to.bytes > from.bytes;
  from.cells().clear();
  for (const std::unique_ptr<instance>& copy : to.copies) pass_on(store, from, to, *copy);
  for (instance* copy : shortened) replace_if_oversized(store, to, *copy);
}

instance* extend_copy(instance_store& store, const request& wanted, place_memory& memory) {
  array_state& array = *wanted.array;
  const region& bounds = array.shape.bounds;
  if (!array.has_grown || !contains(bounds, wanted.room)) return nullptr;
  const int d = array.slowest();
  const region longer = with_rows(bounds, d, {bounds.lo[d], wanted.room.hi[d]});
  const std::size_t bytes = array.shape.bytes_of(longer);
  for (const replica& each : array.cells().at(bounds.lo).replicas) {
    instance& copy = *each.copy;
    const index_t end = copy.memory.box.hi[d];
    if (copy.account != memory.account() || !copy.is_compact() ||
        copy.memory.box != with_rows(bounds, d, {bounds.lo[d], end}) || end < wanted.room.lo[d] ||
        end >= longer.hi[d] || !place_memory::can_grow(copy.pooled, bytes) ||
        bytes > memory.limit() || !may_grow(copy, memory))
      continue;
    evictable& whole = *copy.whole;
    // The host has pageable memory to fall back on.
    if (memory.place() == place_id::host() &&
        !memory.has_room(bytes + block_alignment - std::min(bytes, whole.span.end)))
      continue;
    store.index.touch(copy, copy.memory.box, false);
    memory.grow(copy.pooled, whole.span.end, bytes);
    whole.span.end = std::max(whole.span.end, bytes);
    whole.cells = copy.memory.box = longer;
    copy.used_cells = volume(longer);
    array.enter(copy, with_rows(bounds, d, {end, longer.hi[d]}));
    return &copy;
  }
  return nullptr;
}

}  // namespace placid::detail
