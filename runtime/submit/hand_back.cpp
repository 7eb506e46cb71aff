// Hands adopted memory back to the caller: in wait(), and when the caller's handles end.
#include <algorithm>
#include <placid/error.hpp>

#include "observe/journal.hpp"
#include "submit/engine.hpp"

namespace placid::detail {
namespace {

/// Adopted memory that a wait is bringing up to date.
struct write_back {
  std::shared_ptr<adoption> memory;
  std::optional<std::uint64_t> last_use{};  // of its array, when the write-back was planned
};

bool is_due(const adoption& memory, std::uint64_t wait_number) {
  return memory.is_lent && memory.array != nullptr && !memory.array->detached &&
         memory.array->holds.empty() && memory.named_in_wait < wait_number;
}

std::vector<write_back> due_write_backs(const adoptions& all, std::uint64_t wait_number) {
  std::vector<write_back> due;
  for (adoption* each : all.lent()) {
    if (is_due(*each, wait_number)) due.push_back({each->shared_from_this()});
  }
  return due;
}

/// Beyond this many, a bracket orders all its later work after the memory that it has handed back.
constexpr std::size_t most_handed_back = 64;

bool has_other_copies(const array_state& array) {
  return array.copies.size() > 1;
}

}  // namespace

void engine::add_adoption(array_handle& array, bool is_const) {
  const array_state& state = *array.state;
  const footprint bytes = footprint_of(state.adopted->memory, state.shape.bounds, !is_const);
  array.memory = adoptions_.add(array, bytes);
  // The copies of const memory have stayed valid, but now tasks can change it.
  for (const adoption* other : array.memory->overlapping) {
    if (!other->is_lent && other->array != nullptr && !other->array->detached && !closed_)
      planner_->forget_other_copies(*other->array->state);
  }
  bracket* open = closed_ ? nullptr : planner_->graph().own_bracket();
  if (open == nullptr) return;
  const auto meets = [&](const footprint& other) {
    return other.begin < bytes.end() && bytes.begin < other.end();
  };
  if (std::ranges::any_of(open->handed_back, meets)) open->follow_handing_back();
}

/// The host does not wait for it, so tasks on another adoption of the memory must.
void engine::note_way_back(const adoption& memory, const crossing& to) {
  bracket* open = planner_->graph().own_bracket();
  if (open == nullptr || to.bridge == nullptr) return;
  open->last_handing_back = planner_->graph().last_planned();
  open->handed_back.push_back(memory.bytes);
  if (!memory.overlapping.empty() || open->handed_back.size() > most_handed_back)
    open->follow_handing_back();
}

bool engine::start_write_back(planner& plans, array_state& array, copy_reason reason) {
  if (!has_other_copies(array)) return true;
  ++epoch_;  // a replay on another thread must not take its next round for a steady one
  try {
    plans.plan_write_back(array, reason);
    return true;
  } catch (const error&) {
    record_failure(plans, "the write-back of " + array.name.text());
    return false;
  }
}

/// Its write-back is over, or is ahead of all that the caller's stream gets next.
void engine::finish_hand_back(array_handle& array) {
  adoption& memory = *array.memory;
  const bool may_change = memory.bytes.writes || !memory.overlapping.empty();
  if (may_change && has_other_copies(*array.state)) {
    ++epoch_;
    if (!planner_->forget_other_copies(*array.state)) return;
  }
  adoptions_.note_handed_back(memory);
}

void engine::hand_back(array_handle& array) {
  session locked(*this);
  const std::shared_ptr<adoption> memory = array.memory;
  if (closed_ || !memory || !memory->is_lent || !may_wait()) return;
  const crossing to = way_back(array, nullptr);
  waiter signal;
  std::optional<std::uint64_t> last_use;
  plan_now(locked, [&](planner& plans) {
    // Another thread is ending the runtime or detaching the array, and has planned the write-back.
    if (array.detached) return plans.plan_signal_after_everything(&signal, to.bridge);
    memory->is_overdue = !array.holds.empty();
    const bool is_being_written = std::ranges::any_of(array.holds, &hold::writes);
    if (!memory->is_lent || is_being_written) return signal.signal(nullptr);
    if (start_write_back(plans, *array.state, copy_reason::write_back))
      last_use = array.last_admission;
    plans.plan_signal_after_adopted(*array.state, &signal, to.bridge);
    note_way_back(*memory, to);
  });
  // If the memory stays alive anyway, nothing is lost by not waiting.
  hand_over(locked, to, signal, array.keeper != nullptr);
  if (!array.detached && memory->is_lent && array.holds.empty() && last_use == array.last_admission)
    finish_hand_back(array);
}

void engine::settle(const adoption& memory) {
  std::shared_ptr<array_handle> array;  // outlives the session, because dropping it takes the lock
  {
    session locked(*this);
    if (!may_wait()) return;
    if (memory.array != nullptr) array = memory.array->weak_from_this().lock();
    if (!array) return wait_for_everything(locked, true);
  }
  ranks_ ? ranks_->hand_back(*array) : hand_back(*array);
}

void engine::settle_beside(const kept_loop& loop) {
  const auto is_named = [&](const adoption* memory) {
    return loop.body->arrays.contains(memory->array) ||
           (loop.flag && loop.flag->access.array.get() == memory->array);
  };
  std::vector<std::shared_ptr<adoption>> others;
  if (const session locked(*this); adoptions_.has_overlaps()) {
    for (adoption* each : adoptions_.lent()) {
      if (std::ranges::any_of(each->overlapping, is_named))
        others.push_back(each->shared_from_this());
    }
  }
  for (const std::shared_ptr<adoption>& each : others) settle(*each);
}

/// The write-backs start before the wait, to overlap other work. They are planned again for an
/// array that a body has named meanwhile.
void engine::wait_and_hand_back(session& locked) {
  const std::uint64_t wait_number = adoptions_.begin_wait();
  for (bool is_first = true; !closed_; is_first = false) {
    const serial_number nested = last_nested_;
    const std::uint64_t nested_holds = nested_holds_;
    std::vector<write_back> due = due_write_backs(adoptions_, wait_number);
    if (due.empty() && !is_first) return;
    for (write_back& each : due) {
      plan_now(locked, [&](planner& plans) {
        if (is_due(*each.memory, wait_number) &&
            start_write_back(plans, *each.memory->array->state, copy_reason::wait))
          each.last_use = each.memory->array->last_admission;
      });
    }
    wait_for_everything(locked, true);
    for (const auto& [memory, last_use] : due) {
      if (!is_due(*memory, wait_number) || last_use != memory->array->last_admission) continue;
      if (journal_) journal_->note_wait(*memory->array->state, memory->bytes.writes);
      finish_hand_back(*memory->array);
    }
    if (nested == last_nested_ && nested_holds == nested_holds_) return;
  }
}

void engine::hand_back_all() {
  session locked(*this);
  wait_and_hand_back(locked);
}

void end_use(array_handle& array) noexcept {
  engine& core = *array.owner;
  if (core.is_inherited() || core.is_locked_by_this_thread()) return;
  try {
    core.ranks() != nullptr ? core.ranks()->hand_back(array) : core.hand_back(array);
  } catch (const error&) {
    core.note_failure("handing back " + name_of(&array), std::current_exception());
  } catch (...) {  // from while_waiting
    array.is_abandoned = true;
  }
}

}  // namespace placid::detail
