// A reference to an operation, which may be kept after that has finished.
#pragma once

#include "execute/operation.hpp"
#include "execute/streams/lane.hpp"

namespace placid::detail {

/// Once the operation's record has been reused, the operation counts as finished. Like the task
/// graph, it is used only under the engine's lock.
struct op_ref {
  operation* op = nullptr;
  serial_number serial = 0;

  /// Null once reclaimed. The record of a cached step has a range of serial numbers, from
  /// `occupant` on.
  [[nodiscard]] operation* live() const {
    return op != nullptr && op->occupant - 1 < serial ? op : nullptr;
  }

  /// Whether the host has seen it complete.
  [[nodiscard]] bool is_finished() const {
    const operation* named = live();
    return named == nullptr || (!named->is_due && named->is_resolved() &&
                                (named->issued.where == nullptr ||
                                 named->issued.where->reached(named->issued.sequence)));
  }

  friend bool operator==(const op_ref&, const op_ref&) = default;
};

}  // namespace placid::detail
