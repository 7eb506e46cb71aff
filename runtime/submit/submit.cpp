// A call's way: room in the backlog, a place, lowering, and then a plan or the pending queue.
#include "submit/submit.hpp"

#include "lower/indirect_requests.hpp"
#include "submit/chains.hpp"
#include "submit/flow_control.hpp"
#include "submit/steps.hpp"

namespace placid::detail {

namespace {

[[gnu::noinline]] void queue(session& locked, work& lowered, bool is_for_graph) {
  planner& plans = *locked->plans;
  pending_queue& pending = locked->pending;
  scope_exit undo([&] { plans.release_temporaries(lowered); });
  if (is_for_graph) refuse_capture("they need eviction");

  if (placement_estimator* estimator = locked->estimator.get();
      estimator != nullptr && estimator->outlook().is_following()) {
    estimator->forget_held_before(pending.begin());
    for (const step& each : lowered.main_steps()) {
      if (each.kind != step::action::join && each.kind != step::action::discard &&
          each.kind != step::action::gather && !each.only_notes())
        estimator->note_held(pending.end(), each);
    }
  }
  pending.hold(plans, lowered);
  undo.dismiss();
  note_pending(locked);
}

[[gnu::always_inline]] inline void lower_and_plan(session& locked, const call_view& call) {
  planner& plans = locked.open_planner();
  if (locked.context.is_replay) plans.graph().set_context(locked.context);
  const bool is_for_graph = locked.context.mode != planning::as_usual;
  work& lowered = locked->calls.lower(call, {.is_for_capture = locked.context.capture != 0,
                                             .is_for_graph = is_for_graph,
                                             .is_planned_next = locked->pending.empty()});
  if (call.has_parts && call.kind == call_kind::loop &&
      (lowered.slice_rows > 0 || plans.store().index.has_pressure()) &&
      begin_chain(locked, call, lowered)) [[unlikely]]
    return;
  if (!locked->pending.empty() || plans.plan(lowered, true)) queue(locked, lowered, is_for_graph);
  locked->calls.builder.checks.commit();
  if (call.kind == call_kind::discard) [[unlikely]]
    ++locked->epoch;
}

template <class Prepare>
[[gnu::noinline]] void place_and_plan(session& locked, const call_view& call,
                                      const Prepare& prepare) {
  const place_id chosen = choose_place(locked, call);
  prepare(locked);
  lower_and_plan(locked, placed(call, chosen));
  ++locked->placed[chosen.index()];
}

template <class Prepare>
[[gnu::always_inline]] inline void submit_after(engine& core, const call_view& call,
                                                const submit_context& context,
                                                const Prepare& prepare) {
  session locked(core, session::within_step, context);
  if (locked->chain && extend_chain(locked, call)) [[unlikely]]
    return;
  // Room was made for the whole step when it began.
  if (locked->steps.held.empty()) make_room(locked);
  if (context.may_be_cached && suits_steps(call)) {
    prepare(locked);
    if (hold_call(locked, call)) return;
  } else if (locked->steps.matcher.has_begun()) {
    end_step(locked);
    make_room(locked);
  }
  if (call.is_automatic) return place_and_plan(locked, call, prepare);
  prepare(locked);
  lower_and_plan(locked, call);
}

}  // namespace

void submit(engine& core, const call_view& call, const submit_context& context) {
  submit_after(core, call, context, [](session& /*locked*/) {});
}

void submit(engine& core, const call_view& call, const submit_context& context,
            const std::function<void(session&)>& prepare) {
  submit_after(core, call, context, prepare);
}

bool plan_or_queue(session& locked, work& lowered) {
  if (locked->pending.empty() && !locked->plans->plan(lowered)) return true;
  queue(locked, lowered, false);
  return false;
}

call_places check_call(session& locked, const call_view& call, check_mode mode) {
  locked.require_open();
  mode.has_unread_indices = true;
  call_places found;
  place_candidates& candidates = locked->candidates;
  if (call.is_automatic) {
    candidates.describe(call);
    found.may_vary = candidates.places().size() > 1 || locked.core.policy.exists();
    candidates.keep_possible(call, mode);
  }
  const call_view at_one = call.is_automatic ? placed(call, candidates.places().front()) : call;
  for (const step& each : locked->calls.lower(at_one, mode).main_steps()) {
    if (each.kind != step::action::join) found.processors.push_back(each.processor);
  }
  return found;
}

void plan_failure(session& locked, std::string_view name, std::span<const access_data> writes,
                  const std::exception_ptr& cause) {
  step task;
  std::vector<std::shared_ptr<array_state>> kept;
  for (const access_data& each : writes) {
    array_state* array = kept.emplace_back(each.array->state).get();
    task.requests.emplace_back(array, access_mode::overwrite, each.cells, task.processor,
                               task.processor);
    if (!is_empty(each.cells)) each.array->written.add(each.cells);
  }
  in_order(locked, [task, kept, cause, text = std::string(name)](planner& plans) mutable {
    task.name = text;
    plans.steps().plan_failure(task, cause);
    plans.steps().count_tasks();
  });
}

void plan_failure(session& locked, const call_view& call, const std::exception_ptr& cause) {
  std::vector<access_data> writes;
  call.for_each_access([&](const access_data& each) {
    if (!is_writing(each.mode)) return;
    writes.emplace_back(
        each.array, access_mode::overwrite,
        each.whole || (each.relative && !given_rows(each)) ? each.array->bounds() : each.cells);
  });
  plan_failure(locked, call.name, writes, cause);
}

void note_failure(engine& core, const std::string& subject, const std::exception_ptr& cause) {
  const session locked(core);
  if (!locked->is_closed) locked->plans->record_failure(subject, cause);
}

void refuse_capture(const std::string& why) {
  throw usage_error("run_on() cannot add these tasks to the stream's capture: " + why);
}

}  // namespace placid::detail
