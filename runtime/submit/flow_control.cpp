// The pending queue is planned when it is full or needed. The backlog is kept to its limit.
#include "submit/flow_control.hpp"

#include <algorithm>

namespace placid::detail {

namespace {

/// For one account, or for all. The runtime may close meanwhile, which leaves the queue empty.
void wait_for_frees(session& locked, std::optional<std::size_t> account) {
  if (!locked.may_wait()) return;
  planner& plans = locked.open_planner();
  const auto after_frees = [&](task_graph& /*graph*/) {
    for (place_memory& each : plans.store().accounts) {
      if (account.value_or(each.account()) == each.account()) each.order_after_retired();
    }
  };
  locked.await_after(after_frees, false);
  if (!locked->is_closed) plans.store().accounts.reclaim();
}

void make_room_in_backlog(session& locked) {
  engine& core = locked.core;
  const std::size_t most = core.backlog;
  for (bool waited = false; locked.open_planner().graph().backlog() >= most && locked.may_wait();
       waited = true) {
    task_graph& graph = locked->plans->graph();
    locked->time->drain_to(most - most / 16 - 1);
    graph.reclaim();
    // Room for one task would mean another search for each.
    if (graph.backlog() < most - (waited ? 0 : most / 16)) return;
    locked.outside([&] {
      core.runner.make_progress(!core.while_waiting);
      if (core.while_waiting && !locked.context.is_replay) core.while_waiting();
    });
  }
}

/// Every skipped task leaves an entry in the log, which is needed only while something names it.
[[gnu::cold]] void forget_old_failures(session& locked) {
  std::unordered_set<serial_number> named;
  std::size_t cells = 0;
  locked.open_planner().graph().list_needed_outcomes(named);
  locked->steps.plans.list_needed_outcomes(named);
  if (locked->trace) locked->trace->list_needed_outcomes(named);
  for (array_handle* array : locked->arrays) {
    if (array->state->is_empty) continue;
    array->state->cells().inspect(array->state->shape.bounds, [&](const cell& each) {
      ++cells;
      named.insert(each.lost_by);
      for (const replica& held : each.replicas) {
        if (each.has_values_in(held)) named.insert(held.writer.serial);
        for (const row_author& author : held.authors.all()) named.insert(author.writer.serial);
      }
    });
  }
  locked.core.failures().keep_only(named);
  locked->calls_since_sweep = 0;
  locked->failures_worth_sweeping =
      locked.core.failures().spoiled_count() + named.size() + cells + 256;
}

}  // namespace

void make_room(session& locked) {
  constexpr std::size_t most_held = 1024;
  pending_queue& pending = locked->pending;
  if (!pending.empty()) [[unlikely]] {
    const std::size_t kept =
        pending.emptiers > 0 ? 0 : std::min(most_held, locked.core.backlog - 1);
    if (pending.size() > kept && locked.may_wait())
      plan_pending(locked, pending.end() - kept, true);
  }
  if (locked.open_planner().graph().take_congestion()) wait_for_frees(locked, {});
  make_room_in_backlog(locked);
  // Calls count too, since a log that is not empty slows them all.
  const std::size_t spoiled = locked.core.failures().spoiled_count();
  if (spoiled > 0 && spoiled + (pending.empty() ? ++locked->calls_since_sweep : 0) >
                         locked->failures_worth_sweeping) [[unlikely]] {
    // The queue may hold arrays that no handle names any more.
    if (locked.may_wait()) empty_pending(locked);
    if (pending.empty()) forget_old_failures(locked);
  }
}

void wait_for_memory(session& locked, memory_wait wait) {
  wait_for_frees(locked, wait.account);
  if (!wait.account && !locked->is_closed) locked->plans->store().accounts.trim(false);
}

void note_pending(session& locked) {
  locked->plans->graph().widen_scopes();
  if (!locked.may_wait()) ++locked->nested_pending;
  if (locked->pending.size() == 1) locked.core.timer.wake();
}

void plan_pending(session& locked, std::uint64_t end, bool waits) {
  pending_queue& pending = locked->pending;
  while (pending.begin() < end) {
    if (!pending.stall()) {
      pending.plan_first(locked.open_planner());
      locked.outside([] {});
    } else if (waits && locked.may_wait()) {
      const std::uint64_t number = pending.stall_number();
      wait_for_memory(locked, *pending.stall());
      pending.end_stall(number);
    } else {
      return;
    }
  }
}

planner& catch_up(session& locked) {
  plan_pending(locked, locked->pending.end(), true);
  return locked.open_planner();
}

void empty_pending(session& locked) {
  pending_queue& pending = locked->pending;
  ++pending.emptiers;
  const scope_exit done([&] { --pending.emptiers; });
  while (!pending.empty()) plan_pending(locked, pending.end(), true);
}

}  // namespace placid::detail
