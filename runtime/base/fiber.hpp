// A function with a stack of its own, which takes turns with others on one thread.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <functional>

#include "base/immovable.hpp"

namespace placid::detail {

class fiber : immovable {
public:
  /// The calling thread's own stack, so that others can switch back to it.
  fiber();
  /// `run` must not throw, and returns the fiber that goes on. Throws std::bad_alloc.
  explicit fiber(std::function<fiber&()> run);
  /// It must have finished, or never have started.
  ~fiber();

  /// For the running one. It returns when some fiber switches back.
  void switch_to(fiber& next);

private:
  static void start();

  std::function<fiber&()> run_;
  void* mapping_ = nullptr;
  ucontext_t registers_{};
  bool is_finished_ = false;
  // For the sanitizers.
  const void* stack_ = nullptr;
  std::size_t stack_bytes_ = 0;
  void* for_tsan_ = nullptr;
};

}  // namespace placid::detail
