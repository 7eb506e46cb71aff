// How a task at exec_place::device_auto() gets its place.
#pragma once

#include <cstddef>
#include <placid/places.hpp>
#include <span>
#include <string_view>

namespace placid {

struct task_to_place {
  std::string_view name;
  int priority = 0;
  std::size_t bytes = 0;  ///< of all its accesses
};

/// A place that can run the task, and what the runtime expects there. Times count from now.
struct placement_option {
  exec_place place;
  double queue_seconds = 0;   ///< until the work that the task cannot overtake has finished
  double copy_seconds = 0;    ///< that its copies and evictions would keep links busy
  double move_seconds = 0;    ///< the part of that for the cells that it updates
  double run_seconds = 0;     ///< as learned, or else guessed
  double finish_seconds = 0;  ///< from all of those, and from when its inputs will be ready
  std::size_t bytes_to_copy = 0;
  std::size_t bytes_free = 0;  ///< before anything is evicted
};

class placement_policy {
public:
  virtual ~placement_policy() = default;

  /// Returns the place of one of the options, of which there is at least one. It is called by the
  /// submitting thread, for one task of a runtime at a time, and must not wait for tasks. If it
  /// throws or returns another place, the submission throws usage_error.
  virtual exec_place choose(const task_to_place& task,
                            std::span<const placement_option> options) = 0;
};

/// The default: the earliest finish, with a charge for copies and a higher one for moves.
class earliest_finish final : public placement_policy {
public:
  exec_place choose(const task_to_place& task, std::span<const placement_option> options) override;
};

}  // namespace placid
