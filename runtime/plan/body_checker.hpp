// Decides which bodies have their indices checked, and which of their cells are poisoned.
#pragma once

#include <memory>

#include "execute/bodies/race_watch.hpp"
#include "residency/step.hpp"

namespace placid::detail {

/// Used by the planner, under the engine's lock.
///
/// Indices are checked on a simulated machine, in code built without optimisation, and when the
/// user asks for checks. Cells whose values are undefined are *poisoned* before a body runs, on
/// simulated devices and when the user asks. Races are looked for only when the user asks.
class body_checker {
public:
  body_checker(const topology& machine, task_graph& graph, const failure_log& failures,
               bool is_asked_for);

  /// Whether such a task's views must go through write_views(). Otherwise they get no records.
  [[nodiscard]] bool has_work_for(const task_forms& forms) const {
    return checks_all_ || forms.checks == index_checking::always;
  }
  [[nodiscard]] bool poisons(const task_forms& forms, place_id processor) const;
  /// Writes the views of the graph's current operation, with their records, and gives it poison.
  void write_views(operation& op, const step& task);

  /// These two are called before and after a call's parts are planned. If they write some cells
  /// together, the last step is the join that names those.
  void begin_parts(std::span<const step> steps);
  void end_parts();

private:
  [[nodiscard]] bool checks_indices_of(const operation& op, const step& task);
  [[nodiscard]] bool watches_for_races(const operation& op) const;

  /// Null if none of the task's cells can be undefined.
  [[nodiscard]] std::shared_ptr<poison> poison_for(const step& task, const step& reader) const;
  void add_poison(operation& op, const step& task);

  const topology& machine_;
  task_graph& graph_;
  const failure_log& failures_;
  const bool is_asked_for_;
  const bool checks_all_;
  bool has_met_unchecked_ = false;

  // Set from begin_parts() until end_parts().
  std::shared_ptr<poison> shared_poison_;
  op_ref first_part_;
  std::shared_ptr<race_watch> shared_watch_;
};

}  // namespace placid::detail
