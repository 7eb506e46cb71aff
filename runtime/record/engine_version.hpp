// Tells whether anything has happened to an engine, other than the calls that a replay has made.
#pragma once

#include <cstdint>

#include "engine/session.hpp"

namespace placid::detail {

struct engine_version {
  std::uint64_t calls;
  std::uint64_t layout;

  friend bool operator==(const engine_version&, const engine_version&) = default;
};

inline engine_version version_of(const session& locked) {
  return {locked->calls.builder.calls(),
          locked.open_planner().store().layout_version() + locked->epoch + locked->pending.end()};
}

/// Whether there have been just that many calls since `before`, which made and freed no copy, with
/// memory to spare.
inline bool is_clean_since(const session& locked, engine_version before, std::uint64_t calls) {
  return version_of(locked) == engine_version{before.calls + calls, before.layout} &&
         locked->pending.empty() && !locked->plans->store().index.has_pressure();
}

}  // namespace placid::detail
