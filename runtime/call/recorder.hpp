// Tells whether the calls that a thread makes are being written down.
#pragma once

#include <utility>

#include "call/call_list.hpp"
#include "execute/bodies/body_scope.hpp"

namespace placid::detail {

/// While one lives, its thread's submissions to that engine are written down instead. The user's
/// function makes them on the runtime itself, so only the thread can carry this.
class recorder : immovable {
public:
  explicit recorder(call_list& into)
      : calls_(into), scope_(body_scope::current()), outer_(std::exchange(innermost_, this)) {}
  ~recorder() { innermost_ = outer_; }

  /// Null unless the caller is being recorded. A body that happens to run on its thread is not.
  static call_list* of(const engine& owner) {
    for (const recorder* each = innermost_; each != nullptr; each = each->outer_) {
      if (each->calls_.owner.get() == &owner && each->scope_ == body_scope::current())
        return &each->calls_;
    }
    return nullptr;
  }

private:
  static inline thread_local recorder* innermost_ = nullptr;

  call_list& calls_;
  const body_scope* scope_;
  recorder* outer_;
};

}  // namespace placid::detail
