// Decides when held work is planned, and when a caller must wait for the runtime to catch up.
#pragma once

#include "engine/session.hpp"

namespace placid::detail {

/// Before a call is lowered: waits until the pending queue and the backlog have room for it. A body
/// goes over those limits instead, since it could be what they are waiting for.
void make_room(session& locked);

/// Plans the pending entries before `end`. Unless it `waits` for memory, it may stop short.
void plan_pending(session& locked, std::uint64_t end, bool waits);
/// Plans all that has been held so far, and returns the planner.
planner& catch_up(session& locked);
/// Goes on until the queue is empty, whatever other threads add.
void empty_pending(session& locked);
/// After an entry has been added to the queue.
void note_pending(session& locked);
void wait_for_memory(session& locked, memory_wait wait);

/// Calls change(planner) after all that is held has been planned: at once, or later. It may return
/// a deferral, and is then called again.
template <class Change>
void in_order(session& locked, Change change) {
  if constexpr (std::is_void_v<std::invoke_result_t<Change&, planner&>>) {
    in_order(locked, [change = std::move(change)](planner& plans) mutable {
      change(plans);
      return deferral();
    });
  } else {
    planner& plans = locked.open_planner();
    if (locked->pending.empty() && !change(plans)) return;
    locked->pending.hold(plans, std::move(change));
    note_pending(locked);
  }
}

/// No user's object may be destroyed under the lock. So a task becomes this one's last owner, and
/// ends after all that has been submitted.
inline void keep_until_unused(session& locked, std::shared_ptr<void> keeper) {
  in_order(locked, [kept = std::make_shared<std::shared_ptr<void>>(std::move(keeper))](
                       planner& plans) { plans.steps().plan_letting_go(std::move(*kept)); });
}

/// Calls action(planner) with the queue empty and eviction allowed, until it returns no deferral.
template <class Action>
void plan_now(session& locked, Action action) {
  for (eviction_effort so_far;;) {
    empty_pending(locked);
    planner& plans = locked.open_planner();
    const deferral wait = plans.data().eviction().allowing(so_far, [&] { return action(plans); });
    if (!wait) return;
    wait_for_memory(locked, *wait);
  }
}

}  // namespace placid::detail
