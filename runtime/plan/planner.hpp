// Turns lowered calls into operations, in the order submitted.
#pragma once

#include "plan/step_planner.hpp"
#include "plan/work.hpp"

namespace placid::detail {

/// Used only under the engine's lock. Each step is first prepared, which may fail or be deferred,
/// and then made into an operation, which is never undone.
class planner {
public:
  planner(const topology& machine, executor& runner, row_lists& lists,
          std::span<const place_allocator> allocators, bool wants_checks)
      : failures_(runner.failures()),
        graph_(runner),
        data_(machine, graph_, runner, lists, allocators),
        steps_(machine, graph_, runner, data_, wants_checks) {}

  task_graph& graph() { return graph_; }
  [[nodiscard]] const failure_log& failures() const { return failures_; }
  residency& data() { return data_; }
  instance_store& store() { return data_.store(); }
  step_planner& steps() { return steps_; }
  void set_observer(plan_observer* observer);

  /// Plans the work, or its failure. After a deferral, another call goes on from where it stopped.
  /// If work of one step cannot be made into an operation and `has_caller`, it throws instead.
  deferral plan(work& call, bool has_caller = false);
  /// Plans one step apart from the rest of its work. If that is impossible, only this step fails.
  deferral plan_alone(step& next) { return plan_step(next, true); }
  void release_temporaries(work& call);
  /// Until this is called with null, calls' temporaries are moved to `kept` instead of being freed.
  void keep_temporaries_in(std::list<array_state>* kept) { kept_temporaries_ = kept; }
  /// Keeps a failure that belongs to no step, for the next wait to report.
  void record_failure(const std::string& subject,
                      const std::exception_ptr& cause = std::current_exception());

  // A signal is an operation that tells a waiting thread, or a caller's stream, that it may go on.

  /// Plans a signal that follows the operations that order(graph) names.
  template <class Order>
  void signal_after(signal_target target, Order order) {
    graph_.begin_signal(target);
    std::invoke(order, graph_);
    graph_.commit();
  }
  void signal_after_all(signal_target target, std::span<const op_ref> earlier);
  /// Plans a signal for when the caller may use the cells of a bound request. Later operations are
  /// ordered after it as after that use.
  void signal_use(signal_target target, const request& bound);

private:
  [[gnu::noinline]] deferral plan_phases(work& call);
  deferral plan_phase(work& call, phase& next);
  deferral plan_step(step& next, bool fails_alone);
  void plan_simultaneous(std::span<step> steps);
  void fail(step& failed);
  [[gnu::cold]] void fail_rest(work& call);

  failure_log& failures_;
  task_graph graph_;
  residency data_;
  step_planner steps_;
  std::vector<op_ref> joined_;
  std::list<array_state>* kept_temporaries_ = nullptr;
};

}  // namespace placid::detail
