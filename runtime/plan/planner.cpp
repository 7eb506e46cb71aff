// Takes a call's work through its phases.
#include "plan/planner.hpp"

namespace placid::detail {

void planner::set_observer(plan_observer* observer) {
  store().transfers.set_observer(observer);
  steps_.set_observer(observer);
}

/// Fails a step with the exception that is being handled.
void planner::fail(step& failed) {
  steps_.drop_body(failed);
  steps_.plan_failure(failed, std::current_exception());
}

void planner::plan_simultaneous(std::span<step> steps) {
  const bool has_join = steps.back().kind == step::action::join;
  steps_.checker().begin_parts(steps);
  joined_.clear();
  for (step& each : steps.first(steps.size() - (has_join ? 1 : 0))) {
    try {
      steps_.plan(each);
    } catch (...) {
      fail(each);
    }
    if (has_join) joined_.push_back(graph_.last_planned());
  }
  steps_.checker().end_parts();
  if (has_join) steps_.plan_join(steps.back(), joined_);
  // Not sooner: a step may still need the history of a cell that another has written.
  for (const step& each : steps) steps_.tidy(each.requests);
}

deferral planner::plan_step(step& next, bool fails_alone) {
  try {
    if (const deferral wait = data_.prepare(next)) return wait;
    steps_.plan(next);
  } catch (...) {
    if (!fails_alone) throw;
    fail(next);
  }
  steps_.tidy(next.requests);
  return {};
}

deferral planner::plan_phase(work& call, phase& next) {
  if (next.is_simultaneous) {
    const deferral wait = data_.prepare_together(next.steps);
    if (!wait) plan_simultaneous(next.steps);
    return wait;
  }
  for (; call.steps_done < next.steps.size(); ++call.steps_done) {
    // After the main phase, the later steps may not need this one's results.
    const bool fails_alone = call.phases_done > call.main_phase;
    if (const deferral wait = plan_step(next.steps[call.steps_done], fails_alone)) return wait;
  }
  return {};
}

/// The steps that are left become one failure, with the exception that is being handled.
void planner::fail_rest(work& call) {
  const step& first = call.main_steps().front();
  step all{.processor = first.processor, .priority = first.priority, .name = first.name};
  call.for_each_step_left([&](step& each) {
    all.requests.insert(all.requests.end(), each.requests.begin(), each.requests.end());
    steps_.drop_body(each);
  });
  steps_.plan_failure(all, std::current_exception(), call.counts_as_task);
}

deferral planner::plan_phases(work& call) {
  for (; call.phases_done < call.phases.size(); ++call.phases_done, call.steps_done = 0) {
    if (const deferral wait = plan_phase(call, call.phases[call.phases_done])) return wait;
  }
  return {};
}

deferral planner::plan(work& call, bool has_caller) {
  bool is_prepared = false;
  try {
    if (step* only = call.only_step) {
      if (const deferral wait = data_.prepare(*only)) return wait;
      is_prepared = true;
      steps_.plan(*only);
      if (!only->cuts_no_map) steps_.tidy(only->requests);
    } else if (const deferral wait = plan_phases(call)) {
      return wait;
    }
  } catch (const device_error&) {
    if (is_prepared && has_caller) throw;
    fail_rest(call);
  } catch (...) {
    if (call.only_step != nullptr && has_caller) throw;
    fail_rest(call);
  }
  release_temporaries(call);
  if (call.counts_as_task) steps_.count_tasks();
  return {};
}

void planner::release_temporaries(work& call) {
  if (!call.named.empty()) [[unlikely]]
    call.named.clear();
  if (call.temporaries.empty()) [[likely]]
    return;
  if (kept_temporaries_ != nullptr)
    return kept_temporaries_->splice(kept_temporaries_->end(), call.temporaries);
  for (array_state& each : call.temporaries) store().release_all(each);
}

void planner::record_failure(const std::string& subject, const std::exception_ptr& cause) {
  signal_after_all({}, {});  // to give the failure a number
  failures_.record(graph_.last_serial(), subject, cause);
}

void planner::signal_after_all(signal_target target, std::span<const op_ref> earlier) {
  signal_after(target, [&](task_graph& graph) {
    for (const op_ref& each : earlier) graph.order_after(each);
  });
}

void planner::signal_use(signal_target target, const request& bound) {
  graph_.begin_signal(target);
  steps_.commit_outside_use({&bound, 1});
}

}  // namespace placid::detail
