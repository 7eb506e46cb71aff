// Asks the user's placement policy, one thread at a time.
#pragma once

#include <memory>
#include <mutex>
#include <placid/placement.hpp>
#include <span>

namespace placid::detail {

/// Never used with the engine's lock held, but for exists().
class users_policy {
public:
  explicit users_policy(std::shared_ptr<placement_policy> given)
      : exists_(given != nullptr), policy_(std::move(given)) {}

  [[nodiscard]] bool exists() const { return exists_; }
  /// Throws usage_error if the policy throws, or chooses what was not offered.
  exec_place ask(const char* noun, const task_to_place& task,
                 std::span<const placement_option> offered);
  /// Releases the policy. It may own handles, which own the engine, and that would be a cycle.
  void drop() {
    const std::scoped_lock held(asking_);
    policy_.reset();
  }
  /// Whether this thread is inside a policy. It must then issue no work: a body that holds a stream
  /// may be waiting for its turn with that policy.
  static bool is_asking() { return askers_ > 0; }

private:
  static inline thread_local int askers_ = 0;

  const bool exists_;
  std::recursive_mutex asking_;
  std::shared_ptr<placement_policy> policy_;
};

}  // namespace placid::detail
