// Questions about what some calls were planned as.
#pragma once

#include <functional>
#include <placid/core.hpp>
#include <string_view>

#include "execute/plan.hpp"

namespace placid::testing {

/// An operation is known by its position in the plan.
class plan_query {
public:
  /// Submits the calls that `submit` makes. None starts until all have been planned.
  plan_query(runtime& rt, const std::function<void()>& submit);

  [[nodiscard]] const detail::planned_operation& operator[](std::size_t which) const {
    return plan_.at(which);
  }
  [[nodiscard]] std::size_t size() const { return plan_.size(); }

  /// The operations that run a body, or only those with this name.
  [[nodiscard]] std::vector<std::size_t> tasks(std::string_view name = {}) const;
  [[nodiscard]] std::vector<std::size_t> fills() const;
  [[nodiscard]] std::vector<std::size_t> transfers() const;
  /// The size of each transfer from one place to another.
  [[nodiscard]] std::vector<std::size_t> bytes(const data_place& from, const data_place& to) const;

  /// Whether a path of edges leads from the first to the second.
  [[nodiscard]] bool orders(std::size_t first, std::size_t second) const;
  [[nodiscard]] bool are_independent(std::size_t one, std::size_t another) const {
    return !orders(one, another) && !orders(another, one);
  }

private:
  [[nodiscard]] std::vector<std::size_t> of_kind(detail::operation_kind kind,
                                                 std::string_view name = {}) const;

  detail::plan plan_;
};

/// How many steps have run from cached plans. Asking does not end the caller's step.
std::size_t cached_runs(runtime& rt);
/// From now on, where steps end does not depend on how slow the computer is.
void ignore_pauses(runtime& rt);
/// Waits, and lists the chains of a profiled runtime, such as "2 of 30 loops: the budget".
std::vector<std::string> chains_of(runtime& rt);
/// Before any loop: the host tiles every chain that it can, with bands as narrow as they get.
void force_host_chains(runtime& rt);
/// Makes every cached run check its plan against the cells, even in a steady cycle.
void check_cached_plans(runtime& rt);

/// How many tasks automatic replay takes in each step of a loop. It may give up later if the
/// computer is slow, so only its start is certain.
class replay_log {
public:
  void note_step(const runtime& rt) { totals_.push_back(rt.stats().tasks_replayed()); }
  /// The tasks replayed in the step after the one where replay began, or 0.
  [[nodiscard]] std::size_t first_whole_step() const;

private:
  std::vector<std::size_t> totals_;
};

}  // namespace placid::testing
