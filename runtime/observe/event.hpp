// One operation, as the trace and the report know it.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "base/section.hpp"
#include "execute/timing/operation_timer.hpp"
#include "observe/chain_log.hpp"
#include "residency/step.hpp"

namespace placid::detail {

struct transfer_details {
  std::string array;
  region cells;
  int rank;
  std::size_t bytes;
  std::string from;
  std::string to;
  transfer_reason reason;
  bool is_staged;
  // As in transfer_history.
  std::size_t returns;
  std::size_t avoidable;
};

/// The longest path of dependencies that ends with some event, and the names that take most of its
/// time.
struct event_path {
  struct share {
    std::uint32_t name = 0;  // as the tallies number them
    nanoseconds time = 0;
  };

  nanoseconds length = 0;
  std::array<share, 6> shares{};
};

/// The trace builder fills an event in, and the trace drainer's thread owns it from then on. It
/// *retires* once it and all the events that it follows have been timed.
struct event : run_record {
  place_id processor = place_id::host();
  std::size_t task_number = 0;  // 0 if coherence made it
  std::string name;
  bool is_named = false;
  std::string reads;  // lists of arrays
  std::string writes;
  section::pointer within;
  chain_label tiled_in;                    // null unless it is in a chain of loops
  std::unique_ptr<transfer_details> copy;  // if coherence made it
  /// It is counted, but does not run here: a caller's graph has it.
  bool is_hidden = false;
  std::vector<std::shared_ptr<event>> after;  // until it retires

  bool is_replayed = false;  // so its span is an estimate
  bool is_retired = false;
  event_path longest;

  [[nodiscard]] nanoseconds duration() const { return span.end - span.start; }
};

using event_pointer = std::shared_ptr<event>;

}  // namespace placid::detail
