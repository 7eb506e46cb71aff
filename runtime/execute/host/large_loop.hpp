// What the host's threads must know of a loop, to run it in tiles together with others.
#pragma once

#include <optional>
#include <vector>

#include "execute/operation.hpp"
#include "geometry/layout.hpp"

namespace placid::detail {

/// A loop on the host whose arrays outgrow the caches, and whose iterations write only their own
/// rows.
struct large_loop {
  struct use {
    layout memory;
    /// How many rows from its own an iteration may use a cell. None if it may use any.
    std::optional<index_t> reach;
    bool writes;
  };

  /// Null unless the operation is such a loop.
  static const large_loop* of(const operation& op) {
    return op.as_large_loop && op.as_large_loop->serial == op.serial ? op.as_large_loop.get()
                                                                     : nullptr;
  }

  serial_number serial;
  region range;
  int swept;   // the slowest dimension, whose indices are its rows
  int banded;  // another, which the threads share
  std::vector<use> uses;
};

}  // namespace placid::detail
