// Plans the steps of a group.
#include <placid/detail/task_forms.hpp>
#include <placid/error.hpp>
#include <unordered_set>

#include "base/scope_exit.hpp"
#include "plan/planner.hpp"

namespace placid::detail {

namespace {

/// A join does nothing, wherever it is.
const task_forms& join_forms() {
  static const task_forms forms = [] {
    const auto nothing = [](auto... /*order*/) {};
    task_forms made = forms_of_task<either<decltype(nothing), decltype(nothing)>>(view_types<>{});
    made.replay = replay_form::own;
    made.checks = index_checking::never;
    return made;
  }();
  return forms;
}

}  // namespace

void planner::plan_step(step& next) {
  const scope_exit done([this] { release_scratch(); });
  const admitted_task& task = next.task;
  switch (next.kind) {
    case step::action::run: {
      const bool is_made = next.made.body != nullptr;
      operation& op = begin_task(task, *next.forms, next.arguments, is_made ? &next.made : nullptr);
      if (!is_made) next.forms->make_part(op.body, next.source, next.part);
      // The operation of a loop that reduces counts shares, and not iterations.
      if (next.source != nullptr && task.iterations > 0)
        op.work = work_of(next.forms, volume(next.part.range), op.bytes);
      return commit(task, task.requests);
    }
    case step::action::fill:
      return plan_fill(task, next.source);
    case step::action::copy:
      return plan_copy(task);
    case step::action::prefetch:
      return;
    case step::action::migrate:
      return keep_only(task);
  }
}

/// Frees every copy of the task's one array that the task is not bound to, but for adopted memory.
void planner::keep_only(const admitted_task& task) {
  array_state& array = *task.requests.front().array;
  std::unordered_set<const instance*> kept{array.adopted};
  for (const request& each : task.requests) kept.insert(each.copy);
  std::vector<instance*> others;
  for (const std::unique_ptr<instance>& each : array.copies) {
    if (!each->is_ghost() && !kept.contains(each.get())) others.push_back(each.get());
  }
  for (instance* each : others) binder_.release(array, *each);
}

/// No user's object may be destroyed under the lock, so an empty loop takes the body away.
void planner::drop_body(step& unplanned) {
  if (unplanned.made.body == nullptr) return;
  begin_task({.iterations = 0}, *unplanned.forms, {}, &unplanned.made);
  graph_.commit();
}

/// Steps before it have been planned, so one that fails must be planned too, as a failure.
void planner::plan_step_or_failure(step& next, bool is_prepared) {
  try {
    if (!is_prepared) prepare(next.task);
    plan_step(next);
  } catch (const not_yet&) {
    throw;
  } catch (...) {
    drop_body(next);
    spoil(next.task, std::current_exception());
  }
}

void planner::plan_join(admitted_task& join, std::span<const op_ref> parts) {
  for (request& each : join.requests) each.role = request_role::cells;
  begin_task(join, join_forms(), {}).is_small = true;
  for (const op_ref& part : parts) graph_.use_result_of(part);
  commit(join, join.requests);
}

/// If that fails, so does the whole group.
bool planner::prepare_parts(admitted_group& group) try {
  for (; group.planned < group.before.size(); ++group.planned) {
    prepare(group.before[group.planned].task);
    plan_step(group.before[group.planned]);
  }
  bind_and_fetch([&](auto action) { group.for_each_task(action); });
  return true;
} catch (const not_yet&) {
  throw;
} catch (...) {
  admitted_task all = group.parts.front().task;
  all.requests.clear();
  group.for_each_request([&](const request& each) { all.requests.push_back(each); });
  for (step& each : group.parts) drop_body(each);
  for (step& each : group.after) drop_body(each);
  spoil(all, std::current_exception());
  return false;
}

void planner::plan_parts(admitted_group& group) {
  checker_.begin_parts(group);
  std::vector<op_ref> parts;
  for (step& each : group.parts) {
    plan_step_or_failure(each, true);
    if (!group.join.requests.empty()) parts.push_back(graph_.last_planned());
  }
  checker_.end_parts();
  if (!parts.empty()) plan_join(group.join, parts);
  // Not sooner: a part may still need the history of a cell that another part has written.
  group.for_each_task([this](const admitted_task& task) { tidy(task.requests); });
}

void planner::plan_group(admitted_group& group) {
  const std::size_t first_after = group.before.size() + 1;
  const std::size_t end = first_after + group.after.size();
  if (group.planned < first_after) {
    const bool is_prepared = prepare_parts(group);
    if (is_prepared) plan_parts(group);
    group.planned = is_prepared ? first_after : end;
  }
  for (; group.planned < end; ++group.planned) {
    step& next = group.after[group.planned - first_after];
    plan_step_or_failure(next, false);
    tidy(next.task.requests);
  }
  release_temporaries(group);
  tasks_ += group.is_task() ? 1 : 0;
}

void planner::release_temporaries(admitted_group& group) {
  for (array_state& each : group.temporaries) release_copies(each);
}

}  // namespace placid::detail
