// Reuses events, since memory that one thread allocates and another frees is slow for both.
#pragma once

#include <array>
#include <vector>

#include "base/spin.hpp"
#include "observe/event.hpp"

namespace placid::detail {

/// One thread at a time takes, and one at a time gives.
class event_pool {
public:
  /// Returns a blank event, whose lists may already have capacity.
  event_pointer take();

  /// Hands an event back for reuse. Other events may still point to it.
  void give(event_pointer retired) { given_.front().push_back(std::move(retired)); }
  /// Makes the given events that nothing points to ready for take(), and drops any that stay in
  /// use.
  void recycle();

private:
  std::vector<event_pointer> local_;

  alignas(cache_line) spin_mutex lock_;
  std::vector<event_pointer> ready_;

  alignas(cache_line) std::array<std::vector<event_pointer>, 3> given_;  // the latest first
  std::vector<event_pointer> renewed_;
};

}  // namespace placid::detail
