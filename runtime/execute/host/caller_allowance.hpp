// Lets a caller that has just waited run its next short loops itself.
#pragma once

#include <atomic>

#include "execute/bodies/body_scope.hpp"
#include "execute/host/loop_sharing.hpp"

namespace placid::detail {

/// Such a caller often waits again after a short loop or two. Another core would first have to be
/// woken, and then to fetch the data from this one. Any thread may call.
class caller_allowance {
public:
  /// Joining an arena of the user's could take any time, so with one there is no allowance.
  explicit caller_allowance(bool has_users_arena)
      : full_(has_users_arena ? 0 : nanoseconds_after_wait) {}

  /// Called at each wait.
  void renew() { left_.store(full_, std::memory_order_relaxed); }

  /// Whether the submitting thread should run this host operation. If so, its time is deducted.
  bool spend_on(const operation& op) {
    if (op.kind != operation_kind::task || !op.forms->is_loop()) return false;
    const float expected = expected_nanoseconds(op);
    const float left = left_.load(std::memory_order_relaxed) - expected;
    if (expected == 0 || left < 0 || body_scope::current() != nullptr) return false;
    left_.store(left, std::memory_order_relaxed);
    return true;
  }

private:
  static constexpr float nanoseconds_after_wait = 20'000;

  const float full_;
  std::atomic<float> left_{0};
};

}  // namespace placid::detail
