// One run of a cached step: all that differs from its last.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "execute/operation.hpp"
#include "execute/steps/held_bodies.hpp"
#include "geometry/copy_shape.hpp"

namespace placid::detail {

class stored_step;

/// An operation of a step uses a result from before the step, and is skipped if that is spoiled.
struct outside_input {
  std::uint32_t user;  // its number within the step
  /// The writer's serial number, or else its number within a run that the step's own run names.
  serial_number writer;
  std::optional<std::size_t> earlier_run;
  bool is_kept;                        // see task_graph::keep_result_of
  std::optional<copy_shape> poisoned;  // if the writer is spoiled
};

/// The payload of an operation of kind `step`. The planner fills it in, and does not touch it again
/// until that operation has finished.
struct step_run {
  struct array_inputs {
    std::shared_ptr<const std::vector<outside_input>> inputs;
    std::size_t first_run;  // where that array's own are in `earlier_runs`
  };

  /// Calls visit(input, the serial number of its writer).
  template <class Visit>
  void for_each_input(Visit visit) const {
    for (const auto& [inputs, first_run] : arrays) {
      for (const outside_input& each : *inputs)
        visit(each,
              each.writer + (each.earlier_run ? earlier_runs[first_run + *each.earlier_run] : 0));
    }
  }

  /// Null if the calls were planned one by one, so that only their bodies are left to destroy.
  std::shared_ptr<stored_step> operations;
  held_bodies bodies;
  std::size_t tasks_before = 0;
  std::vector<array_inputs> arrays;
  std::vector<serial_number> earlier_runs;  // the first serial number of each
  /// The caller is still submitting, so another thread should launch it.
  bool is_launched_apart = false;
};

inline step_run& run_of(const operation& step) {
  return *static_cast<step_run*>(step.body);
}

}  // namespace placid::detail
