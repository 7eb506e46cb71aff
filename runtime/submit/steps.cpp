// A held call has passed its checks. Only its planning waits, until its step ends.
#include "submit/steps.hpp"

#include <bit>

#include "arrays/adoptions.hpp"
#include "base/scope_exit.hpp"
#include "call/call_kinds.hpp"
#include "plan/large_loops.hpp"
#include "steady/step_learner.hpp"
#include "submit/flow_control.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

/// So many long pauses in a row after a call make its step end there.
constexpr int pauses_to_end_step = 3;
/// Then the step ends there this many times, before the pause is timed again.
constexpr int steps_between_timings = 64;
/// The timer goes on for this many ticks after the last call, and then frees the spare arrays.
constexpr int idle_ticks = 100;

/// A step may need this many new plans in a row, none of which is ever run. After that, one is
/// learned only the 8th time, the 16th, and so on.
constexpr int plans_always_learned = 4;
bool is_worth_learning(known_call& last) {
  const auto times = static_cast<unsigned>(++last.times_learned);
  return times <= plans_always_learned || std::has_single_bit(times);
}

void plan_one_by_one(session& locked, step_learner* learner) {
  step_cache& steps = locked->steps;
  std::span<array_handle* const> arrays = steps.held_arrays;
  for (std::size_t i = 0; i < steps.held.size(); ++i) {
    known_call& call = *steps.held[i];
    const call_view made = call.view(arrays, steps.plans.next_run().bodies[i].body);
    try {
      work& lowered = locked->calls.lower(made, {.is_planned_next = locked->pending.empty()});

      if (learner != nullptr) learner->begin_call(call, lowered);
      if (!plan_or_queue(locked, lowered) && learner != nullptr) learner->give_up();
    } catch (...) {
      if (learner != nullptr) learner->give_up();
      plan_failure(locked, made, std::current_exception());
    }
    arrays = arrays.subspan(call.accesses());
  }
}

/// Returns false if no plan fits.
bool run_from_cache(session& locked) {
  step_cache& steps = locked->steps;
  if (locked.core.failures().any_spoiled()) return false;
  cached_plan* plan =
      steps.plans.find(steps.held.back(), steps.held_arrays, steps.checks_every_run);
  if (plan == nullptr) return false;
  step_run& run = steps.plans.next_run();
  run.is_launched_apart = steps.is_running_ahead;
  steps.plans.commit_run(plan->commit(run));
  locked.core.runner.graphs().count_repeated(plan->tasks);
  steps.held.back()->times_learned = 0;
  ++steps.runs;
  return true;
}

void release_unwanted_spares(session& locked) {
  for (const std::shared_ptr<array_state>& each : locked->steps.spares.take_unwanted()) {
    locked->steps.plans.forget(*each);
    in_order(locked, [each](planner& plans) { plans.store().release_all(*each); });
  }
}

/// `is_whole` says that the step ends here, as it probably will the next time.
void plan_held(session& locked, bool is_whole) {
  step_cache& steps = locked->steps;
  if (steps.held.empty()) return;
  planner& plans = *locked->plans;
  bool has_plan = run_from_cache(locked);
  if (!has_plan) {
    is_whole &= !steps.plans.is_held_up();
    // No body may be destroyed under the lock, so an empty step takes them away after this turn.
    plans.graph().begin(operation_kind::step, place_id::host(), 0).body = &steps.plans.next_run();
    const op_ref next_turn = plans.graph().current();
    plans.graph().commit_step(1, 0);
    std::optional<step_learner> learner;
    if (is_whole && is_worth_learning(*steps.held.back())) learner.emplace(plans, next_turn);
    plan_one_by_one(locked, learner ? &*learner : nullptr);
    if (std::unique_ptr<cached_plan> made = learner ? learner->finish() : nullptr) {
      for (const array_handle* each : steps.held_arrays) made->named.push_back(each->state.get());
      steps.plans.add(steps.held.back(), std::move(made));
      has_plan = steps.held.back()->times_learned <= plans_always_learned;
    }
    steps.plans.commit_run(next_turn);
  }
  if (!has_plan) steps.held.back()->early_ends = 0;
  steps.matcher.note_outcome(*steps.held.front(), has_plan || steps.plans.is_held_up());
  steps.held.clear();
  steps.held_arrays.clear();
  steps.held_drops.clear();
  release_unwanted_spares(locked);
}

/// `goes_on` says that the step ends only because it is long enough, and not because the caller
/// waits or pauses.
void finish_step(session& locked, bool goes_on) {
  step_cache& steps = locked->steps;
  steps.is_running_ahead &= goes_on;
  plan_held(locked, true);
  steps.is_running_ahead = goes_on;
  steps.matcher.restart();
  if (!steps.matcher.is_full()) return;
  steps.plans.clear();
  steps.matcher.clear();
}

/// A copy may run wherever earlier calls leave its source, which is unknown while they are held.
bool fits_wherever_it_runs(const call_view& call, const fit_check& budgets) {
  if (call.kind != call_kind::copy) return true;
  std::size_t most = 0;
  call.for_each_access(
      [&](const access_data& each) { most += 2 * fit_check::most_for(*each.array->state); });
  return budgets.fits_everywhere(most);
}

/// A loop that may be tiled is not held, since its chain would have to end where the step does.
bool may_be_tiled(work& lowered, const cache_tiler& tiler) {
  return lowered.slice_rows > 0 || std::ranges::any_of(lowered.main_steps(), [&](const step& each) {
           return tiler.is_large(each.bytes()) && is_loop_on_large_array(each, tiler);
         });
}

/// Whether the call passes its checks, which it mostly need not go through again.
bool passes_checks(session& locked, known_call& known, const call_view& call) {
  step_builder& builder = locked->calls.builder;
  if (!fits_wherever_it_runs(call, builder.budgets)) return false;
  if (known.is_checked(call, locked->epoch) &&
      (locked->guards == 0 || !builder.budgets.has_budgets())) {
    builder.skip_call();
    builder.checks.lend_again(call);
    return true;
  }
  // Adoptions that overlap take turns, which needs the earlier calls planned.
  bool overlaps = false;
  call.for_each_access([&](const access_data& each) {
    overlaps |= each.array->memory && !each.array->memory->overlapping.empty();
  });
  if (overlaps) return false;
  if (may_be_tiled(locked->calls.lower(known.view(call)), locked.core.runner.work().tiler()))
    return false;
  builder.checks.commit();
  known.note_checked(call, locked->epoch);
  locked->steps.last_call = clock::now();
  return true;
}

/// Returns null if the call is not to be held.
known_call* follow(session& locked, const call_view& call) try {
  known_call* known = locked->steps.matcher.follow(call);
  if (known == nullptr) return nullptr;
  bool has_new_name = false;
  call.for_each_access([&](const access_data& each) {
    if (each.array->is_used) return;
    const label name = each.array->state->name;
    locked->steps.spares.give_copies(*each.array);
    if (name.text() == each.array->state->name.text()) return;
    has_new_name = true;
    set_name(locked, *each.array, name);
  });
  return !has_new_name && passes_checks(locked, *known, call) ? known : nullptr;
} catch (...) {
  return nullptr;  // planning the call throws it again
}

/// The time that the caller may take over a call with long lists, without having paused.
clock::duration time_to_make(const known_call& call) {
  return std::chrono::microseconds(call.accesses() / 2);
}

/// Some calls are being held.
void time_pause(step_cache& steps) {
  const clock::time_point now = clock::now();
  known_call& last = *steps.held.back();
  const clock::duration pause = now - std::exchange(steps.last_call, now) - time_to_make(last);
  last.pauses = pause > steps.long_pause ? last.pauses + 1 : 0;
  if (last.pauses >= pauses_to_end_step) last.early_ends = steps_between_timings;
}

/// Leaves the step open, even if it ends with this call.
bool add_to_step(session& locked, const call_view& call) {
  step_cache& steps = locked->steps;
  if (!suits_steps(call) || !caches_steps(locked) ||
      !steps.matcher.read(call, locked->calls.builder.checks)) {
    if (steps.matcher.has_begun()) end_step(locked);
    return false;
  }
  if (!steps.held.empty()) time_pause(steps);
  if (steps.matcher.is_complete()) {
    if (!steps.held.empty()) steps.held.back()->ends_step = true;
    finish_step(locked, true);
    if (!caches_steps(locked)) return false;
  }
  known_call* known = follow(locked, call);
  if (known == nullptr) {
    interrupt_step(locked);
    return false;
  }
  scope_exit undo([&] { interrupt_step(locked); });
  steps.plans.next_run().bodies.add(call);
  undo.dismiss();
  if (steps.held.empty()) steps.last_call = clock::now();
  steps.held.push_back(known);
  call.for_each_access(
      [&](const access_data& each) { steps.held_arrays.push_back(each.array.get()); });
  std::atomic<std::uint64_t>& count = locked.core.step_watch.calls;
  count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  if (!std::exchange(steps.is_ticking, true)) locked.core.step_timer.wake();
  return true;
}

void finish_if_complete(session& locked) {
  known_call& last = *locked->steps.held.back();
  const bool ends_early = last.early_ends > 0;
  if (ends_early) --last.early_ends;
  if (ends_early || last.ends_step) finish_step(locked, !ends_early);
}

}  // namespace

bool caches_steps(const session& locked) {
  const engine_state& state = locked.state();
  if (!state.steps.is_on || !locked.may_wait() || !state.pending.empty() || state.chain)
    return false;
  planner& plans = *locked->plans;
  return !plans.failures().any_spoiled() && !plans.store().index.has_pressure() &&
         !plans.graph().has_scopes() && !state.steps.plans.is_held_up() &&
         !(state.estimator && state.estimator->outlook().is_following());
}

/// A body's calls come at no fixed point of the program's step, so they only interrupt it.
void end_step(session& locked) {
  locked.core.may_wait() ? finish_step(locked, false) : interrupt_step(locked);
}

void interrupt_step(session& locked) {
  locked->steps.is_running_ahead = false;
  plan_held(locked, false);
  locked->steps.matcher.lose_track();
}

bool hold_call(session& locked, const call_view& call) {
  if (!add_to_step(locked, call)) return false;
  finish_if_complete(locked);
  return true;
}

bool hold_drop(session& locked, std::unique_ptr<array_handle>& array) {
  step_cache& steps = locked->steps;
  const array_state& state = *array->state;
  if (!array->is_in_keys) return false;
  const bool may_be_spare = !array->was_adopted && !state.shape.is_token() && !state.is_plain &&
                            !state.has_grown && steps.spares.make_room();
  const access_data all(without_owning(array.get()), access_mode::overwrite);
  const bool is_held =
      may_be_spare && add_to_step(locked, built_in_call(call_kind::drop, all).view());
  if (may_be_spare) steps.spares.add(*array, is_held);
  if (!is_held) {
    if (!may_be_spare && steps.matcher.has_begun()) end_step(locked);
    return false;
  }
  remove_slot(locked->arrays, array->slot);
  steps.held_drops.push_back(std::move(array));
  finish_if_complete(locked);
  return true;
}

void set_name(session& locked, array_handle& array, const label& name) {
  if (array.is_in_keys) {
    interrupt_step(locked);
    locked->steps.plans.forget(*array.state);
  }
  array.state->name = name;
}

void release_spare_arrays(session& locked) {
  locked->steps.spares.give_up_copies();
  release_unwanted_spares(locked);
}

bool on_step_tick(engine& core) {
  int& silent_ticks = core.step_watch.silent_ticks;
  const auto has_new_calls = [&core] {
    const std::uint64_t now = core.step_watch.calls.load(std::memory_order_relaxed);
    return std::exchange(core.step_watch.seen, now) != now;
  };
  silent_ticks = has_new_calls() ? 0 : silent_ticks + 1;
  if (silent_ticks != 1 && silent_ticks < idle_ticks) return true;
  session locked(core, session::within_step);
  if (has_new_calls()) {
    silent_ticks = 0;
    return true;
  }
  step_cache& steps = locked->steps;
  if (!steps.held.empty()) {
    if (silent_ticks == 1 && clock::now() - steps.last_call < time_to_make(*steps.held.back())) {
      silent_ticks = 0;
      return true;
    }
    time_pause(steps);
    interrupt_step(locked);
  }
  if (silent_ticks == 1) return true;
  if (!locked->is_closed) release_spare_arrays(locked);
  return steps.is_ticking = false;
}

}  // namespace placid::detail
