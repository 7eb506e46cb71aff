// Threads, borrowed from oneTBB.
#pragma once

#include <memory>

#include "base/immovable.hpp"

namespace placid::detail {

/// The only code that sees oneTBB. Packaged builds of it hide their synchronisation from
/// ThreadSanitizer, so arena.cpp is not instrumented, and callers order their own data.
class arena : immovable {
public:
  using entry = void (*)(void* context);

  /// 0 means as many threads as oneTBB would use here. One slot is kept for join().
  /// `borrowed` is the caller's tbb::task_arena, or null.
  arena(int threads, void* borrowed);
  ~arena();

  [[nodiscard]] int threads() const { return threads_; }

  /// Asks a worker to call the function soon.
  void enqueue(entry function, void* context);
  /// Calls the function on this thread, inside the arena.
  void join(entry function, void* context);
  /// Returns once all that was enqueued has run, here if no worker comes. It must precede the
  /// destructor.
  void drain();

private:
  struct state;

  int threads_;
  std::unique_ptr<state> state_;
};

}  // namespace placid::detail
