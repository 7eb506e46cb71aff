// The cached plans of a runtime, and the runs of them that have not finished.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "arrays/array_handle.hpp"
#include "steady/cached_plan.hpp"

namespace placid::detail {

class known_call;

/// A plan is filed under the last call of its step. A step may have several, for the several ways
/// in which it finds its arrays.
class plan_cache {
public:
  /// A plan for the step that fits now, or null. `named` has the array of each access.
  cached_plan* find(const known_call* last, std::span<array_handle* const> named,
                    bool checks_every_run) {
    const auto state_of = [](const array_handle* each) -> const array_state* {
      return each->state.get();
    };
    for (auto [each, end] = plans_.equal_range(last); each != end;) {
      if (each->second->is_outdated() ||
          !std::ranges::equal(each->second->named, named, {}, {}, state_of)) {
        each = plans_.erase(each);
      } else if (cached_plan& found = *each++->second; found.fits(checks_every_run)) {
        awaited_task_ = found.find_host_task();
        return is_held_up() ? nullptr : &found;
      }
    }
    return nullptr;
  }

  /// A step starts as a whole, and a host task may take any time. So while some of a step waits for
  /// one, calls are planned one by one, and those that do not need it go ahead.
  [[nodiscard]] bool is_held_up() const {
    const operation* task = awaited_task_.live();
    return task != nullptr && !task->is_resolved();
  }

  void add(const known_call* last, std::unique_ptr<cached_plan> made) {
    if (plans_.count(last) >= most_variants) plans_.erase(last);
    std::size_t operations = made->operations->size();
    std::size_t bytes = made->temporary_bytes;
    for (const auto& [step, each] : plans_) {
      operations += each->operations->size();
      bytes += each->temporary_bytes;
    }
    if (plans_.size() >= most_plans || operations > most_operations || bytes > most_temporary_bytes)
      clear();
    plans_.emplace(last, std::move(made));
  }

  /// Before an array's state ends.
  void forget(const array_state& array) {
    std::erase_if(plans_, [&](const auto& each) {
      return std::ranges::count(each.second->arrays, &array, &planned_array::array) > 0;
    });
  }
  void clear() {
    plans_.clear();
    awaited_task_ = {};
  }

  /// The run for the next step. It is the same one until commit_run().
  step_run& next_run() {
    if (next_) return *next_;
    // Those that have finished give up their operations, since a plan that is gone has a graph too.
    for (; !runs_.empty() && runs_.front().op.is_finished(); runs_.pop_front()) {
      step_run& over = *spare_runs_.emplace_back(std::move(runs_.front().run));
      over.operations.reset();
      over.arrays.clear();
      over.earlier_runs.clear();
    }
    if (spare_runs_.empty()) return *(next_ = std::make_unique<step_run>());
    next_ = std::move(spare_runs_.back());
    spare_runs_.pop_back();
    return *next_;
  }
  void commit_run(op_ref whole) { runs_.push_back({std::move(next_), whole}); }
  /// Once all runs have finished.
  void release_runs() { runs_.clear(); }

  /// As task_graph::list_needed_outcomes.
  void list_needed_outcomes(std::unordered_set<serial_number>& named) const {
    for (const auto& [run, op] : runs_) {
      if (!run->operations || op.is_finished()) continue;
      for (std::size_t i = 0; i < run->operations->size(); ++i) named.insert(op.serial + i);
      run->for_each_input(
          [&](const outside_input& /*input*/, serial_number writer) { named.insert(writer); });
    }
  }

private:
  static constexpr std::size_t most_variants = 4;
  static constexpr std::size_t most_plans = 256;
  static constexpr std::size_t most_operations = 32768;
  static constexpr std::size_t most_temporary_bytes = 32 * mib;

  struct committed_run {
    std::unique_ptr<step_run> run;
    op_ref op;
  };

  std::unordered_multimap<const known_call*, std::unique_ptr<cached_plan>> plans_;
  op_ref awaited_task_;
  std::unique_ptr<step_run> next_;
  std::deque<committed_run> runs_;  // oldest first
  std::vector<std::unique_ptr<step_run>> spare_runs_;
};

}  // namespace placid::detail
