// Turns one prepared step into an operation, ordered after those that it conflicts with.
#pragma once

#include <exception>

#include "plan/body_checker.hpp"
#include "residency/residency.hpp"

namespace placid::detail {

class step_planner {
public:
  /// `wants_checks` is observation::check. The body_checker decides what is checked.
  step_planner(const topology& machine, task_graph& graph, executor& runner, residency& data,
               bool wants_checks)
      : machine_(machine),
        graph_(graph),
        executor_(runner),
        data_(data),
        checker_(machine, graph, runner.failures(), wants_checks) {}

  void set_observer(plan_observer* observer) { observer_ = observer; }
  body_checker& checker() { return checker_; }
  /// How many of the user's tasks have been fully planned. The current one has the next number.
  [[nodiscard]] std::size_t tasks() const { return tasks_; }
  void count_tasks(std::size_t count = 1) { tasks_ += count; }
  /// Calls action(), whose steps belong to the task that comes `ahead` after the current one.
  template <class Action>
  auto as_later_task(std::size_t ahead, Action action) {
    tasks_ += ahead;
    const scope_exit back([&] { tasks_ -= ahead; });
    return action();
  }

  /// Throws, with nothing changed, if making the body does or a device cannot be opened.
  void plan(step& next);
  void plan_join(step& join, std::span<const op_ref> parts);
  /// In place of a step: spoils what it was to write, and reports the cause.
  void plan_failure(const step& failed, const std::exception_ptr& cause, bool is_task = true);
  /// Destroys a held body that will not run. No user's object may be destroyed under the engine's
  /// lock, so an empty operation takes it away.
  void drop_body(step& unplanned);
  /// Destroys an object in the same way, once everything planned so far has finished.
  void plan_letting_go(std::shared_ptr<void> keeper);

  /// Commits the graph's current operation, a signal, as the caller's own use of some cells.
  void commit_outside_use(std::span<const request> requests);
  /// Lets the maps of the arrays join the boxes that have become equal.
  void tidy(std::span<const request> requests);

private:
  operation& begin_task(const step& next, held_body* made = nullptr);
  void note_for_graph(operation& op, const step& next);
  void describe_as(operation& op, const step& next);
  void order_after_conflicts(std::span<const request> requests);
  void commit(const step& next, std::span<const request> requests);
  void plan_body(step& next);
  void plan_fill(const step& next);
  void note_fill(const step& next);
  void plan_copy(const step& next);
  void plan_gather(const step& next);
  static void plan_drop(const request& all);
  void plan_discard(array_state& array);

  const topology& machine_;
  task_graph& graph_;
  executor& executor_;
  residency& data_;
  body_checker checker_;
  plan_observer* observer_ = nullptr;
  std::size_t tasks_ = 0;
};

}  // namespace placid::detail
