// PLACID_CHECK: poison for what a task is to write, and records for its views.
#include <cstdio>
#include <unordered_map>

#include "execute/index_checks.hpp"
#include "plan/planner.hpp"
#include "plan/views.hpp"

namespace placid::detail {

namespace {

bool is_users_array(const request& access) {
  return access.array != nullptr && !access.is_token() && !access.array->is_temporary;
}

}  // namespace

void planner::write_checked_views(operation& op, const admitted_task& task,
                                  std::span<const argument> arguments) {
  const task_forms& forms = *op.forms;
  const bool is_loop = forms.iteration_cost != nullptr;
  const bool on_device = op.processor.is_device();
  // A stream body's views go to kernels that could not report back, and so would a captured loop's.
  const bool can_check = (is_loop || !on_device || (machine_.simulated() && forms.portable)) &&
                         graph_.mode() == planning::as_usual && forms.replay != replay_form::own;
  if (!can_check) return write_views(op.payload, task.requests, arguments);
  if (!forms.checks_indices && forms.stands_for == nullptr) {
    if (std::ranges::any_of(task.requests, is_users_array) &&
        !std::exchange(has_met_unchecked_, true)) {
      (void)std::fputs(
          "Placid: PLACID_CHECK checks indices only in C++ built with -DPLACID_CHECK, and some "
          "tasks "
          "are not. Their write() regions are still poisoned.\n",
          stderr);
    }
    return write_views(op.payload, task.requests, arguments);
  }
  op.checks = std::make_shared<index_checks>(is_loop && on_device);
  write_views(op.payload, task.requests, arguments, [&](const request& shown, std::byte* end) {
    op.has_checks = true;
    op.checks->add(end, shown.array != nullptr ? shown.array->name.text() : "scratch", shown.rank(),
                   shown.cells,
                   shown.margin == reach::faces ? std::optional(task.piece) : std::nullopt);
  });
  if (!op.checks->is_on_device()) op.checks->attach_on_host();
}

/// The tasks are all bound. Cells that one of them also reads must keep their values.
void planner::poison_writes(std::span<const admitted_task* const> tasks) {
  if (graph_.mode() != planning::as_usual) return;
  std::unordered_multimap<const array_state*, const region*> read;
  for (const admitted_task* task : tasks) {
    for (const request& each : task->requests) {
      if (each.uses_cells() && each.reads()) read.emplace(each.array, &each.cells);
    }
  }
  for (const admitted_task* task : tasks) {
    for (const request& each : task->requests) {
      if (!each.uses_cells() || each.mode != access_mode::write || !is_users_array(each)) continue;
      const auto [first, last] = read.equal_range(each.array);
      if (std::any_of(first, last,
                      [&](const auto& other) { return overlap(*other.second, each.cells); }))
        continue;
      // All ones are a NaN in every floating-point type, and -1 in signed integers.
      const std::vector<std::byte> poison(each.array->shape.element_bytes, std::byte{0xff});
      plan_fill({.processor = task->processor,
                 .priority = task->priority,
                 .name = "poison",
                 .is_poison = true,
                 .within = task->within,
                 .requests = {each}},
                poison.data());
    }
  }
}

void planner::poison_writes(admitted_group& group) {
  if (group.parts.front().kind != step::action::run) return;
  std::vector<const admitted_task*> tasks;
  group.for_each_task([&](const admitted_task& each) { tasks.push_back(&each); });
  poison_writes(tasks);
}

}  // namespace placid::detail
