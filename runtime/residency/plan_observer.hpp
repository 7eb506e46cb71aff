// Hears of each operation as it is planned, with what only the planner knows of it.
#pragma once

#include <span>

#include "residency/step.hpp"

namespace placid::detail {

/// Why some cells are fetched.
struct transfer_cause {
  transfer_reason reason;
  /// For a request with a halo: the cells that are not that.
  const region* piece = nullptr;
  /// The size of the access that wants them, if there is one.
  std::size_t wanted_bytes = 0;
  /// The kernel that wants them is too long for a graph, which would only hold them back.
  bool is_for_long_work = false;
  bool is_for_window = false;
};

/// Some cells, in a copy or a ghost.
struct wanted_cells {
  instance* copy;
  region cells;
  row_set rows{};  // the only ones of that box, unless it is empty
};

/// The list of a target's rows, in the copy that a transfer reads.
struct list_in_use {
  array_state* array;
  instance* copy;
};

/// A transfer, or a fill of cells that have a filling.
struct planned_transfer {
  array_state& array;
  std::span<const wanted_cells> targets;
  instance* source;  // null for a fill
  std::size_t from;  // accounts, as the statistics have them
  std::size_t to;
  transfer_cause cause;
  std::span<const list_in_use> lists{};
};

/// Under the engine's lock. Each call comes just before the operation is committed.
class plan_observer {
public:
  /// A task, a fill, or a copy that the user asked for.
  virtual void note_task(operation& op, const step& task, std::span<const request> requests) = 0;
  /// A fill that has no operation. Its requests have no copies.
  virtual void note_filling(const step& fill) = 0;
  virtual void note_transfer(operation& op, const planned_transfer& copy) = 0;
  /// The caller's own use of cells.
  virtual void note_outside_use(std::span<const request> requests) = 0;

protected:
  ~plan_observer() = default;
};

}  // namespace placid::detail
