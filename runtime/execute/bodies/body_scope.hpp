// Marks a thread as running a user's body.
#pragma once

#include <utility>

#include "base/immovable.hpp"
#include "execute/operation.hpp"

namespace placid::detail {

class capture;
class graph_spec;

class body_scope : immovable {
public:
  /// `issuing` is the lane that a stream body enqueues on. If `spec_being_written` is set, kernels
  /// are added to that graph spec instead of being launched.
  explicit body_scope(operation& op, lane* issuing = nullptr,
                      graph_spec* spec_being_written = nullptr, capture* capturing = nullptr)
      : op_(op),
        issuing_(issuing),
        spec_(spec_being_written),
        capturing_(capturing),
        outer_(std::exchange(innermost_, this)) {}
  ~body_scope() { innermost_ = outer_; }

  /// Null outside any body.
  static const body_scope* current() { return innermost_; }

  /// Returns the running body, if any, that must not wait for `owner`'s work because it could
  /// deadlock. A host body may wait for another runtime, but a device's may not: it holds a stream.
  static const operation* forbidding_wait_for(const executor& owner) {
    for (const body_scope* each = innermost_; each != nullptr; each = each->outer_) {
      if (each->op_.owner == &owner || each->op_.processor.is_device()) return &each->op_;
    }
    return nullptr;
  }

  [[nodiscard]] operation& op() const { return op_; }
  [[nodiscard]] lane* issuing() const { return issuing_; }
  [[nodiscard]] graph_spec* spec_being_written() const { return spec_; }
  [[nodiscard]] capture* capturing() const { return capturing_; }

private:
  static inline thread_local body_scope* innermost_ = nullptr;

  operation& op_;
  lane* issuing_;
  graph_spec* spec_;
  capture* capturing_;
  body_scope* outer_;
};

}  // namespace placid::detail
