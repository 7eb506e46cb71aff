// New values cannot enter a copy while a task still reads the old ones there. Neither the caller
// nor another rank should wait for such a task, so their cells go to a *side copy* instead.
#include <algorithm>

#include "residency/binder.hpp"

namespace placid::detail {

namespace {

/// After this many side copies within one copy, the next is as large as that copy, so no more are
/// needed.
constexpr std::size_t most_side_copies = 8;

/// For a message, loops do not count as such readers. Otherwise each halo of a loop on the host
/// would be copied twice.
bool has_readers_of_old_values(const request& wanted, const instance& copy, bool is_message) {
  bool found = false;
  wanted.array->cells().inspect(wanted.cells, [&](cell& each) {
    const replica& held = each.in(&copy);
    const bool gets_new_values = !held.valid || (is_message && wanted.writes());
    found |= gets_new_values && held.is_read_by_host_task(!is_message);
  });
  return found;
}

instance* find_side_copy(const request& wanted, const instance& busy) {
  for (const replica& each : wanted.array->cells().at(wanted.cells.lo).replicas) {
    if (each.copy->is_side_copy && each.copy != &busy && wanted.fits(*each.copy)) return each.copy;
  }
  return nullptr;
}

/// Frees the side copies within a busy one that have no values. Returns how many are left.
std::size_t free_stale_side_copies(instance_store& store, array_state& array,
                                   const instance& busy) {
  std::size_t left = 0;
  for (instance* each : movable_copies(array, busy.memory.box, place_id::host().index())) {
    if (!each->is_side_copy || each == &busy) continue;
    if (has_valid_cells(array, *each)) {
      ++left;
    } else {
      store.release(array, *each);
    }
  }
  return left;
}

}  // namespace

instance& avoid_old_readers(instance_store& store, const request& wanted, instance& best,
                            bool is_message) {
  if (wanted.place != place_id::host() || wanted.space != nullptr || wanted.named != nullptr ||
      !has_readers_of_old_values(wanted, best, is_message))
    return best;
  if (instance* found = find_side_copy(wanted, best)) return *found;

  array_state& array = *wanted.array;
  const bool has_few = free_stale_side_copies(store, array, best) < most_side_copies;
  const region cells = has_few ? wanted.room : array.cells_in(best);
  place_memory& memory = store.accounts.open(place_id::host());
  // Waiting is better than evicting, or than doubling an array that fills the machine.
  if (!memory.has_room_for_block(array.shape.bytes_of(cells))) return best;
  store.note_addition(array);
  instance& made = store.make_compact(wanted, memory, {cells, volume(wanted.room), 0});
  made.is_side_copy = true;
  return made;
}

}  // namespace placid::detail
