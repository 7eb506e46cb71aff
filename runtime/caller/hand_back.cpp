// Handing back fetches the stale cells into adopted memory, waits, and makes other copies stale.
#include "caller/hand_back.hpp"

#include <algorithm>

#include "caller/caller_streams.hpp"
#include "caller/waits.hpp"
#include "submit/flow_control.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

/// Adopted memory that a wait is bringing up to date.
struct write_back {
  std::shared_ptr<adoption> memory;
  std::optional<std::uint64_t> last_use{};  // of its array, when the write-back was planned
};

bool is_due(const adoption& memory, std::uint64_t wait_number) {
  return memory.is_lent && memory.array != nullptr && !memory.array->detached &&
         memory.array->guards.empty() && memory.named_in_wait < wait_number;
}

std::vector<write_back> due_write_backs(const adoptions& all, std::uint64_t wait_number) {
  std::vector<write_back> due;
  for (adoption* each : all.lent()) {
    if (is_due(*each, wait_number)) due.push_back({each->shared_from_this()});
  }
  return due;
}

/// Beyond this many, a stream scope orders all its later work after the memory that it has handed
/// back.
constexpr std::size_t most_handed_back = 64;

bool has_values_elsewhere(const array_state& array) {
  return array.copies.size() > 1 || !array.fillings.empty();
}

void start_if_due(session& locked, write_back& due, std::uint64_t wait_number) {
  plan_now(locked, [&](planner& /*plans*/) {
    if (!is_due(*due.memory, wait_number)) return deferral();
    const array_handle& array = *due.memory->array;
    const auto [wait, has_failed] =
        start_write_back(locked.state(), *array.state, transfer_reason::wait);
    if (!wait && !has_failed) due.last_use = array.last_step;
    return wait;
  });
}

/// Its write-back is over, or is ahead of all that the caller's stream gets next.
void finish_hand_back(session& locked, array_handle& array) {
  adoption& memory = *array.memory;
  const bool may_change = memory.bytes.writes || !memory.overlapping.empty();
  if (may_change && !array.spread) array.changes.note_change();
  if (may_change && has_values_elsewhere(*array.state)) {
    ++locked->epoch;
    if (!locked->plans->data().forget_other_copies(*array.state)) return;
  }
  locked->adopted.note_handed_back(memory);
}

}  // namespace

void add_adoption(session& locked, array_handle& array, bool is_const) {
  const array_state& state = *array.state;
  const footprint bytes = footprint_of(state.adopted->memory, state.shape.bounds, !is_const);
  array.memory = locked->adopted.add(array, bytes);
  // The copies of const memory have stayed valid, but now tasks can change it.
  for (const adoption* other : array.memory->overlapping) {
    if (other->array != nullptr) other->array->changes.note_change();
    if (!other->is_lent && other->array != nullptr && !other->array->detached && !locked->is_closed)
      locked->plans->data().forget_other_copies(*other->array->state);
  }
  stream_scope* open = locked->is_closed ? nullptr : locked->plans->graph().own_scope();
  if (open == nullptr) return;
  const auto meets = [&](const footprint& other) {
    return other.begin < bytes.end() && bytes.begin < other.end();
  };
  if (std::ranges::any_of(open->handed_back, meets)) open->follow_handing_back();
}

void note_way_back(session& locked, const adoption& memory, const stream_bridge& to) {
  stream_scope* open = locked->plans->graph().own_scope();
  if (open == nullptr || to.bridge == nullptr) return;
  open->last_handing_back = locked->plans->graph().last_planned();
  open->handed_back.push_back(memory.bytes);
  if (!memory.overlapping.empty() || open->handed_back.size() > most_handed_back)
    open->follow_handing_back();
}

write_back_result start_write_back(engine_state& state, array_state& array,
                                   transfer_reason reason) {
  if (!has_values_elsewhere(array)) return {};
  ++state.epoch;  // a replay on another thread must not take its next round for a steady one
  try {
    return {state.plans->data().write_back(array, reason)};
  } catch (const error&) {
    state.plans->record_failure("the write-back of " + array.name.text());
    return {.has_failed = true};
  }
}

void hand_back(engine& core, array_handle& array) {
  session locked(core);
  const std::shared_ptr<adoption> memory = array.memory;
  if (locked->is_closed || !memory || !memory->is_lent || !core.may_wait()) return;
  const stream_bridge to = way_back(locked, array, nullptr);
  waiter signal;
  std::optional<std::uint64_t> last_use;
  std::uint64_t wait_number = 0;
  plan_now(locked, [&](planner& plans) {
    // Another thread is ending the runtime or detaching the array, and has planned the write-back.
    if (array.detached) {
      plans.signal_after({&signal, to.bridge}, &task_graph::order_after_everything);
      return deferral();
    }
    memory->is_overdue = !array.guards.empty();
    if (!memory->is_lent || std::ranges::any_of(array.guards.values(), &guard_state::writes)) {
      signal.signal(nullptr);
      return deferral();
    }
    const auto [wait, has_failed] =
        start_write_back(locked.state(), *array.state, transfer_reason::write_back);
    if (wait) return wait;
    if (!has_failed) last_use = array.last_step;
    wait_number = locked->adopted.begin_wait_for(*memory);
    std::vector<op_ref> users = array.state->users_of(*array.state->adopted, array.bounds());
    users.push_back(array.state->adopted->last_move);
    plans.signal_after_all({&signal, to.bridge}, users);
    note_way_back(locked, *memory, to);
    return deferral();
  });
  // If the memory stays alive anyway, nothing is lost by not waiting.
  hand_over(locked, to, signal, array.keeper != nullptr);
  // It stays lent if another thread has named it meanwhile. A cached step does that without being
  // lowered, so only the number of the wait shows it.
  if (is_due(*memory, wait_number) && last_use == array.last_step) finish_hand_back(locked, array);
}

void hand_back_overlap(engine& core, const adoption& memory) {
  std::shared_ptr<array_handle> array;  // outlives the session, because dropping it takes the lock
  {
    session locked(core);
    if (!core.may_wait()) return;
    if (memory.array != nullptr) array = memory.array->weak_from_this().lock();
    if (!array) return wait_for_everything(locked, true);
  }
  core.entry->hand_back(*array);
}

void hand_back_overlaps_of(engine& core, const repeated_calls& loop) {
  const auto is_named = [&](const adoption* memory) {
    return loop.body->arrays.contains(memory->array) ||
           (loop.flag && loop.flag->access.array.get() == memory->array);
  };
  std::vector<std::shared_ptr<adoption>> others;
  if (session locked(core); locked->adopted.has_overlaps()) {
    for (adoption* each : locked->adopted.lent()) {
      if (std::ranges::any_of(each->overlapping, is_named))
        others.push_back(each->shared_from_this());
    }
  }
  for (const std::shared_ptr<adoption>& each : others) hand_back_overlap(core, *each);
}

/// The write-backs start before the wait, to overlap other work. They are planned again for an
/// array that a body has named meanwhile.
void wait_and_hand_back(session& locked) {
  const std::uint64_t wait_number = locked->adopted.begin_wait();
  for (bool is_first = true; !locked->is_closed; is_first = false) {
    const serial_number nested = locked->last_nested;
    const std::uint64_t nested_pending = locked->nested_pending;
    std::vector<write_back> due = due_write_backs(locked->adopted, wait_number);
    if (due.empty() && !is_first) return;
    for (write_back& each : due) start_if_due(locked, each, wait_number);
    wait_for_everything(locked, true);
    for (const auto& [memory, last_use] : due) {
      if (!is_due(*memory, wait_number) || last_use != memory->array->last_step) continue;
      if (locked->trace) locked->trace->note_wait(*memory->array->state, memory->bytes.writes);
      finish_hand_back(locked, *memory->array);
    }
    if (nested == locked->last_nested && nested_pending == locked->nested_pending) return;
  }
}

/// The host may free its own memory at any moment, so it always waits for that.
stream_bridge way_back(session& locked, const array_handle& array, const caller_stream* named) {
  engine& core = locked.core;
  const instance* adopted = array.state->adopted;
  if (adopted == nullptr || adopted->place == place_id::host() || !core.may_wait()) return {};
  if (named != nullptr) return bridge_to(locked, *named, "detach()");
  const stream_scope* open = locked->plans->graph().own_scope();
  return open != nullptr ? open->way : stream_bridge{};
}

void end_use(array_handle& array) noexcept {
  engine& core = *array.owner;
  if (core.is_inherited() || core.is_locked_by_this_thread()) return;
  try {
    core.entry->hand_back(array);
  } catch (const error&) {
    note_failure(core, "handing back " + name_of(&array), std::current_exception());
  } catch (...) {  // from while_waiting
    array.is_abandoned = true;
  }
}

}  // namespace placid::detail
