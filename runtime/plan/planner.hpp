// Turns admitted tasks into operations, in the order submitted.
#pragma once

#include <exception>
#include <placid/detail/task_call.hpp>
#include <placid/statistics.hpp>
#include <span>
#include <vector>

#include "base/scope_exit.hpp"
#include "plan/binder.hpp"
#include "plan/body_checker.hpp"
#include "plan/group.hpp"
#include "plan/mover.hpp"
#include "plan/request.hpp"
#include "plan/residency.hpp"

namespace placid::detail {

/// What has been tried to find memory for one task.
struct effort {
  /// Without this, any want of memory sends the task to the window, where later ones can be seen.
  bool may_evict = false;
  int refusals = 0;
  /// The accounts where the task has given up its own copies, to take exactly what it needs.
  std::vector<std::size_t> exact{};
};

/// Used only under the engine's lock. A task is planned in two steps. prepare() may fail, and has
/// then only added and evicted copies, which changes no value. The plan_ method that follows is
/// never undone.
class planner {
public:
  /// `is_checked` is observation::check.
  planner(const topology& machine, executor& runner, std::span<const place_allocator> allocators,
          bool is_checked);

  task_graph& graph() { return graph_; }
  residency& books() { return residency_; }
  void set_observer(plan_observer* observer) { mover_.set_observer(observer_ = observer); }
  [[nodiscard]] std::string name_of_account(std::size_t account) const {
    return binder_.memories()[account].name();
  }

  /// Calls `action`, in which preparing may evict. `so_far` lasts over the tries of one task.
  template <class Action>
  void with_eviction(effort& so_far, Action&& action) {
    so_far.may_evict = true;
    effort_ = &so_far;
    const scope_exit restore([this] { effort_ = &no_effort_; });
    action();
  }

  /// Binds every request to a copy, and fetches what it reads. Throws not_yet, out_of_memory or
  /// device_error.
  void prepare(admitted_task& task);
  /// Throws, with nothing changed, only if moving the body does.
  void plan_task(const admitted_task& task, const task_call& call);
  /// The same for a fill or a copy.
  void plan_built_in(const admitted_task& task, step::action kind, const void* source);
  /// For a task that prepare() failed: spoils what it was to write, and reports the cause.
  void plan_failure(const admitted_task& task, const std::exception_ptr& cause);

  // groups.cpp

  /// Plans the group, or its failure. After not_yet, another call goes on from where it stopped.
  void plan_group(admitted_group& group);
  void release_temporaries(admitted_group& group);

  // Signals. The listener may be null. With a bridge, it hears as soon as that lane is ordered.

  /// When the caller may use the task's one request.
  void plan_signal(const admitted_task& task, waiter* listener, lane* bridge = nullptr);
  /// The same, for cells that are in that copy.
  void plan_outside_use(array_state& array, instance& copy, const region& cells, access_mode mode,
                        waiter* listener, lane* bridge);
  void plan_signal_after(std::span<const op_ref> earlier, waiter* listener, lane* bridge);
  void plan_signal_after_everything(waiter* listener, lane* bridge = nullptr);
  void plan_signal_after_rounds(std::uint64_t round, waiter* listener);
  /// When the memory that has been freed in an account, or in all, is unused.
  void plan_signal_after_frees(std::optional<std::size_t> account, waiter* listener);

  // Adopted memory. The first two throw as prepare() does.

  void plan_write_back(array_state& array, copy_reason reason);
  /// The same, and then a signal after which it is the only valid copy.
  void plan_giving_back(array_state& array, waiter* listener, lane* bridge);
  /// When all that is planned on it has finished.
  void plan_signal_after_adopted(array_state& array, waiter* listener, lane* bridge);
  /// The caller may change it, so other copies become stale. Returns false if it lacks some values,
  /// whose copies are then left alone.
  bool forget_other_copies(array_state& array);

  /// Destroys it on the host, once everything planned so far has finished.
  void plan_letting_go(std::shared_ptr<void> keeper);

  void release_copies(array_state& array);
  /// Forgets every value. Adopted memory stays, with whatever is in it.
  void discard(array_state& array);
  void resize(array_state& from, array_state& to) {
    binder_.resize(from, to);
    to.history = from.history;
  }

  // eviction.cpp

  /// Evicts what no longer fits. Throws as prepare() does.
  void set_budget(place_id place, const data_place* extension, std::size_t bytes);
  /// Takes back freed memory whose users have finished. Returns whether some is still owed to the
  /// driver.
  bool reclaim_memory();
  /// As place_memory::trim.
  void trim(bool may_block);
  void review_ceilings();
  void release_kept_memory();

  [[nodiscard]] std::vector<place_counters> counters() const;
  [[nodiscard]] const place_memory& memory_at(place_id place) const {
    return binder_.memories()[place.index()];
  }
  [[nodiscard]] std::size_t tasks() const { return tasks_; }
  [[nodiscard]] std::uint64_t upheavals() const { return binder_.upheavals(); }
  [[nodiscard]] const traffic_table& traffic() const { return mover_.traffic(); }
  void count_traffic(const traffic_table& once, std::size_t times) {
    mover_.count_traffic(once, times);
  }

private:
  bool bind_resident(admitted_task& task);
  template <class Action>
  void finding_memory(Action action);
  template <class ForEachTask>
  void bind_and_fetch(ForEachTask for_each_task);
  void bind_requests(admitted_task& task);
  instance& bind(const request& wanted, int priority);
  void fetch(array_state& array, instance& copy, const region& cells, int priority,
             copy_cause cause);
  void fetch_requests(admitted_task& task, std::uint64_t removals);
  void lease_scratch(admitted_task& task);
  void release_scratch();

  /// Leaves the body to be made, unless it is `made`.
  operation& begin_task(const admitted_task& task, const task_forms& forms,
                        std::span<const argument> arguments, early_body* made = nullptr);
  operation& begin_signal(waiter* listener, lane* bridge = nullptr);
  void note_for_graph(operation& op, const admitted_task& task);
  void describe_as(operation& op, const admitted_task& task);
  void order_after_conflicts(std::span<const request> requests);
  void commit(const admitted_task& task, std::span<const request> requests);
  void commit_outside_use(std::span<const request> requests);
  void tidy(std::span<const request> requests);
  void plan_fill(const admitted_task& task, const void* element);
  void plan_copy(const admitted_task& task);
  void spoil(const admitted_task& task, const std::exception_ptr& cause);

  // groups.cpp
  bool prepare_parts(admitted_group& group);
  void plan_parts(admitted_group& group);
  void plan_step(step& next);
  void plan_step_or_failure(step& next, bool is_prepared);
  void plan_join(admitted_task& join, std::span<const op_ref> parts);
  void drop_body(step& unplanned);
  void keep_only(const admitted_task& task);

  // eviction.cpp
  [[nodiscard]] bool is_exact(std::size_t account) const;
  [[nodiscard]] std::uint64_t lead_at(const place_memory& memory) const;
  bool evict_for(place_memory& memory, std::size_t bytes);
  void evict(holding& victim);
  void write_back(const holding& leaving);
  void clean_next_victim(place_memory& memory);
  void answer(const shortage& lack);
  bool answer(const out_of_memory& problem);
  bool become_exact(std::size_t account);
  bool evict_after(const refusal& problem);

  // managed.cpp
  void bring_managed(const request& wanted);
  void begin_visit(const request& wanted, byte_range bytes);
  void end_visit(holding& visit, bool goes_home);

  struct scratch_space {
    instance copy;
    std::size_t bytes;
  };

  const topology& machine_;
  executor& executor_;
  task_graph graph_;
  body_checker checker_;
  residency residency_;
  mover mover_;
  binder binder_;
  std::vector<scratch_space> scratch_;  // of the task being planned
  std::size_t tasks_ = 0;               // before the one being planned

  plan_observer* observer_ = nullptr;

  effort no_effort_;
  effort* effort_ = &no_effort_;
  std::size_t task_bytes_ = 0;             // of the task being bound
  std::vector<std::size_t> evictions_;     // by account
  std::vector<std::size_t> evicted_from_;  // the accounts, while one task is prepared
};

/// Calls action() until it has the memory that it needs, and returns true.
template <class Action>
void planner::finding_memory(Action action) {
  residency_.begin();
  evicted_from_.clear();
  try {
    for (bool done = false; !done;) {
      try {
        done = action();
      } catch (const shortage& lack) {
        answer(lack);
      }
    }
  } catch (const out_of_memory& problem) {
    if (answer(problem)) throw not_yet();
    throw;
  }
  effort_->refusals = 0;
  effort_->exact.clear();
}

/// for_each_task(action) calls action(admitted_task&) for tasks that must all be bound at once.
template <class ForEachTask>
void planner::bind_and_fetch(ForEachTask for_each_task) {
  scope_exit undo([this] { release_scratch(); });
  finding_memory([&] {
    // A copy made for one request may absorb that of an earlier one.
    const std::uint64_t changes = binder_.changes();
    const std::uint64_t removals = binder_.removals();
    for_each_task([this](admitted_task& task) { bind_requests(task); });
    if (binder_.changes() != changes || binder_.removals() != removals) return false;
    // So may one that a fetch or a write-back makes at the host.
    for_each_task([&](admitted_task& task) { fetch_requests(task, removals); });
    if (binder_.removals() != removals) return false;
    for (const std::size_t account : std::exchange(evicted_from_, {}))
      clean_next_victim(binder_.memories()[account]);
    return binder_.removals() == removals;
  });
  undo.dismiss();
}

}  // namespace placid::detail
