// Takes memory for copies, and gives it back behind their users.
#include "residency/instance_store.hpp"

#include <algorithm>

#include "base/scope_exit.hpp"
#include "base/text.hpp"

namespace placid::detail {

/// Host memory may be pageable, and the caller's memory closed to peers.
bool instance_store::can_use(const instance& copy, place_id user) const {
  if (!user.is_device()) return true;
  if (copy.kind != memory_kind::device) return copy.kind != memory_kind::pageable;
  return !copy.is_foreign() || machine.location_of(user) == machine.location_of(copy.place);
}

place_memory& instance_store::open(const request& wanted) {
  place_memory& memory =
      accounts.open(wanted.place, wanted.owners == nullptr ? wanted.space : nullptr);
  const bool may_be_pageable =
      memory.account() == place_id::host().index() && !wanted.user.is_device();
  return may_be_pageable && !memory.has_room_for_block(wanted.bytes_of_room()) ? accounts.pageable()
                                                                               : memory;
}

void instance_store::back(array_state& array, instance& copy, place_memory& memory,
                          byte_range wanted) {
  const scope_exit note_mappings([&] {
    for (const byte_range& mapping : copy.pages->mappings_in(wanted)) {
      if (copy.parts.contains(mapping.begin)) continue;
      const region cells = hull(boxes_in(copy.memory, array.shape.order, mapping));
      index.add(array, copy, memory.account(), evictable::form::mapping, mapping, cells);
    }
  });
  memory.back(*copy.pages, wanted);
}

instance instance_store::allocate(const request& wanted, place_memory& memory,
                                  const layout& cells) {
  const std::size_t bytes = cells.span_of(cells.box).end;
  const bool is_whole = wanted.array != nullptr && cells.box == wanted.array->shape.bounds;
  block_lease leased =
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
  const memory_info found = machine.inspect(made.memory.base, bytes);
  made.kind = found.kind;
  const bool is_there =
      wanted.place.is_device()
          ? found.kind == memory_kind::device && found.gpu == machine.location_of(wanted.place)
          : found.kind != memory_kind::device;
  if (!is_there || !can_use(made, wanted.user)) {
    throw device_error(concat(wanted.place_name(), " allocated memory that is not at ",
                              wanted.place.name(), ", or that ", wanted.user.name(),
                              " cannot address"));
  }
  undo.dismiss();
  return made;
}

instance& instance_store::make_compact(const request& wanted, place_memory& memory,
                                       const instance_shape& shape) {
  array_state& array = *wanted.array;
  instance made = allocate(wanted, memory, array.shape.dense(shape.allocated));
  made.used_cells = shape.used_cells;
  made.growths = shape.growths;
  made.has_margin = !contains(array.shape.bounds, shape.allocated);
  instance& copy = array.add_copy(std::move(made));
  index.add(array, copy, copy.account, evictable::form::block,
            {0, array.shape.bytes_of(shape.allocated)}, shape.allocated);
  return copy;
}

/// A list is read only once in each transfer, so it stays at the host rather than push data out.
list_in_use instance_store::place_list(const row_set& rows, place_id at, place_id user) {
  array_state& list = lists.of(rows);
  if (!user.is_device()) return {&list, list.adopted};
  request wanted(list, access_mode::read, at, user);
  const auto find = [&]() -> instance* {
    for (const std::unique_ptr<instance>& each : list.copies) {
      if (each->is_at(wanted.place, nullptr) && each->holds(wanted.room) && can_use(*each, user))
        return each.get();
    }
    return nullptr;
  };
  if (const place_memory& memory = open(wanted);
      find() == nullptr &&
      (index.is_pressed(memory.account()) || !memory.has_room_for_block(list.bytes)))
    wanted.place = place_id::host();
  instance* copy = find();
  if (copy == nullptr) {
    note_addition(list);
    copy = &make_compact(wanted, open(wanted), instance_shape::exact(wanted.room));
  }
  index.touch(*copy, wanted.room, false);
  return {&list, copy};
}

void instance_store::retire_parts(instance& copy, const std::vector<evictable*>& parts,
                                  std::vector<op_ref>& users) {
  std::map<std::size_t, std::vector<byte_range>> by_account;
  for (evictable* each : parts) {
    if (each->kind == evictable::form::visit) {
      place_memory& device = accounts[each->account];
      // Freed managed pages stay where they are, which matters only where memory is limited.
      if (copy.is_compact() && (device.budget() != no_budget || index.is_pressed(each->account))) {
        transfers.move_managed(*each->array, copy, each->span, device.place(), place_id::host(),
                               users);
        users.push_back(copy.last_move);
      }
      device.dismiss_visitor(each->span.size(), users);
    } else {
      by_account[each->account].push_back(each->span);
    }
    index.remove(*each);
  }
  for (auto& [account, mappings] : by_account)
    accounts[account].retire(copy.pages, std::move(mappings), users);
}

void instance_store::release_mapping(evictable& gone) {
  count(removals_, *gone.array);
  array_state& array = *gone.array;
  instance& copy = *gone.copy;
  for (const region& cells : boxes_in(copy.memory, array.shape.order, gone.span)) {
    array.cells().update(cells, [&](cell& each) { each.invalidate(&copy); });
  }
  // A copy engine wants the gaps between its rows mapped too, so whole rows count.
  region rows = copy.memory.box;
  rows.lo[array.slowest()] = gone.cells.lo[array.slowest()];
  rows.hi[array.slowest()] = std::min(rows.hi[array.slowest()], gone.cells.hi[array.slowest()]);
  std::vector<op_ref> users = array.users_of(copy, rows);
  users.insert(users.end(), copy.earlier_users.begin(), copy.earlier_users.end());
  tidy_users(users);
  retire_parts(copy, {&gone}, users);
  if (copy.parts.empty()) release(array, copy);
}

void instance_store::release(array_state& array, instance& copy, bool joins_users) {
  count(removals_, array);
  std::vector<op_ref> users;
  for (instance* ghost : copy.ghosts) array.remove_copy(*ghost, users);
  const std::size_t bytes = copy.whole != nullptr ? copy.whole->span.size() : 0;
  if (copy.whole != nullptr) index.remove(*copy.whole);
  instance removed = array.remove_copy(copy, users);
  if (joins_users && users.size() > 1) {
    graph.begin_signal({});
    for (const op_ref& each : users) graph.order_after(each);
    users.assign(1, graph.current());
    graph.commit();
  }
  if (!removed.parts.empty()) {
    for (const auto& [begin, each] : removed.parts) each->copy = &removed;
    retire_parts(removed, parts_in(removed, {0, no_budget}), users);
  }
  if (removed.is_compact())
    accounts[removed.account].release({std::move(removed.pooled), std::move(users)}, bytes);
}

void instance_store::replace(array_state& array, instance& copy, instance& successor,
                             int priority) {
  transfers.carry_over(array, copy, successor, priority);
  release(array, copy);
}

void instance_store::release_all(array_state& array) {
  // A ghost goes with its copy.
  for (std::size_t next = array.copies.size(); next > 0;
       next = std::min(next - 1, array.copies.size())) {
    if (instance& copy = *array.copies[next - 1]; !copy.is_ghost()) release(array, copy);
  }
  array.cells().clear();
}

}  // namespace placid::detail
