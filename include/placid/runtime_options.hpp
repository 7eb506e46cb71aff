// How a runtime uses the process that it lives in.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <placid/error.hpp>
#include <placid/observation.hpp>
#include <placid/placement.hpp>
#include <vector>

namespace placid {

namespace detail {

/// Points to the caller's tbb::task_arena, which must outlive the runtime.
class arena_reference {
public:
  arena_reference() = default;

  template <class Arena>
    requires requires(Arena& arena) {
      arena.max_concurrency();
      arena.is_active();
    }
  arena_reference(Arena& arena) : address_(&arena) {}

  [[nodiscard]] void* address() const { return address_; }

private:
  void* address_ = nullptr;
};

}  // namespace detail

/// The caller's own source of the memory at a device, the host or managed memory. A runtime calls
/// it from any thread with its lock held, so it may not call that runtime.
struct place_allocator {
  data_place place;
  /// Memory that is ready at once. Null, or an exception, makes the runtime evict and ask again.
  std::function<void*(std::size_t bytes)> allocate;
  /// After the last task on it has finished. What it throws is ignored.
  std::function<void(void* memory, std::size_t bytes)> deallocate;
};

struct runtime_options {
  /// The most host tasks that run at once. 0 means as many as oneTBB, or `arena`, would use.
  int host_threads = 0;
  /// Submission waits while this many tasks and copies are unfinished.
  std::size_t backlog = 8192;
  /// Whether repeating tasks are issued as graphs. PLACID_REPLAY=off stops that too.
  bool automatic_replay = true;
  /// Chooses for device_auto(). Null means earliest_finish.
  std::shared_ptr<placement_policy> placement{};
  /// With several tasks for each device placed on a guess, submission waits at most this long for
  /// them to be timed. 0 means never.
  double learning_seconds = 0.2;
  /// Where host tasks run. By default, in an arena of the runtime's own.
  detail::arena_reference arena{};
  /// At most one for each place.
  std::vector<place_allocator> allocators{};
  /// A thread calls it before it may wait for tasks, to let go of a lock that they need. It must
  /// not throw.
  std::function<void()> before_waiting{};
  /// Called at least 20 times a second by a thread in wait(), get() or an acquire() that reads, or
  /// whose submission waits for the backlog. What it throws comes out of that call, and no task is
  /// affected. With one, those threads run no host tasks.
  std::function<void()> while_waiting{};
  observation observe{};
  /// Called at the runtime's end for each failure that no call has thrown, even as a consequence.
  /// It must not throw. Without it, those are printed and std::terminate is called, unless an
  /// exception is already unwinding the stack.
  std::function<void(const error&)> on_unreported{};
};

}  // namespace placid
