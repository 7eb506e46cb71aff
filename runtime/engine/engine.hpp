// Owns the parts of a runtime, and the one lock around lowering and planning.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "base/ticker.hpp"
#include "chains/open_chain.hpp"
#include "clock/run_clock.hpp"
#include "engine/engine_lock.hpp"
#include "engine/front.hpp"
#include "engine/pending_queue.hpp"
#include "execute/bodies/body_scope.hpp"
#include "observe/trace_builder.hpp"
#include "placement/place_candidates.hpp"
#include "placement/users_policy.hpp"
#include "places/environment_machine.hpp"
#include "steady/step_cache.hpp"

namespace placid::detail {

/// What the engine's lock guards. It is reached through a session.
struct engine_state {
  engine_state(engine& owner, const runtime_options& options);

  /// From now on, calls that conflict with the guard are refused. Its array and cells are set.
  void add_guard(guard_state& held) {
    held.array->add_guard(held);
    ++guards;
  }
  void remove_guard(const guard_state& held) {
    held.array->guards.remove(held.position);
    --guards;
  }

  adoptions adopted;
  row_lists lists;
  lowering calls;
  std::optional<planner> plans;  // gone once closed, unless a guard still needs its memory
  pending_queue pending;
  step_cache steps;
  std::unique_ptr<open_chain> chain;  // null while no loops are held for tiling
  std::size_t tiled_chains = 0;
  std::unique_ptr<run_clock> time;
  std::unique_ptr<trace_builder> trace;  // if the runtime is observed

  place_candidates candidates;
  std::unique_ptr<placement_estimator> estimator;  // from the first choice of a place
  std::vector<std::size_t> placed;                 // the calls that were given each place
  /// How many operations had finished when a wait for their timings last ran out.
  std::optional<std::size_t> gave_up_learning_at;

  /// What placid::hdf5 keeps for this runtime. It ends, without the lock, after the last task.
  std::shared_ptr<void> saves;

  std::vector<array_handle*> arrays;  // whose handles have not ended, by slot
  std::size_t arrays_made = 0;
  std::size_t guards = 0;  // on all the arrays
  /// Goes up whenever a call that passed its checks may now fail them, as after a resize or a new
  /// budget. A new guard does not raise it, so whoever skips the checks must look at guards too.
  std::uint64_t epoch = 1;
  /// Added to the planner's count of tasks, for the statistics. It goes up for tasks that were
  /// repeated without planning, and down for rehearsals and the runtime's own, so it may wrap.
  std::size_t unplanned_tasks = 0;
  /// The log of failures is next swept when its size and `calls_since_sweep` add up to more.
  std::size_t failures_worth_sweeping = 0;
  std::size_t calls_since_sweep = 0;  // while the log of failures was not empty

  // What bodies have submitted, which a wait must cover too.
  serial_number last_nested = 0;
  std::uint64_t nested_pending = 0;

  bool is_closing = false;
  bool is_closed = false;
};

/// Arrays whose last handle ended where the engine's lock could not be taken.
class dropped_arrays {
public:
  void add(std::unique_ptr<array_handle> ended) {
    const std::scoped_lock held(lock_);
    arrays_.push_back(std::move(ended));
  }
  std::vector<std::unique_ptr<array_handle>> take() {
    const std::scoped_lock held(lock_);
    return std::exchange(arrays_, {});
  }

private:
  std::mutex lock_;
  std::vector<std::unique_ptr<array_handle>> arrays_;
};

/// Handles keep it alive, so it may outlive its runtime, closed. No body runs, and no user's object
/// is destroyed, while its lock is held.
class engine : public std::enable_shared_from_this<engine>, immovable {
public:
  /// Each timer calls its function until that returns false.
  engine(topology where, const runtime_options& options, bool (*tick)(engine&),
         bool (*step_tick)(engine&));
  ~engine();

  /// Throws usage_error if this thread has the lock already, or is in a forked child.
  engine_state& lock() {
    lock_.lock();
    return state_;
  }
  void unlock() { lock_.unlock(); }
  [[nodiscard]] bool is_locked_by_this_thread() const { return lock_.is_held_by_this_thread(); }
  /// Whether this is a forked child's view of its parent's engine.
  [[nodiscard]] bool is_inherited() const { return lock_.is_inherited(); }
  /// In a forked child, which must never use or destroy it.
  void inherit();

  /// False inside a body that the wait could be for.
  [[nodiscard]] bool may_wait() const { return body_scope::forbidding_wait_for(runner) == nullptr; }
  void require_may_wait(const char* call) const;
  /// The operation of this engine whose body the calling thread is in, or 0.
  [[nodiscard]] serial_number running_operation() const;
  failure_log& failures() { return runner.failures(); }

  // These need no lock.
  const topology machine;
  std::optional<device_numbering> numbering{machine};  // until the runtime ends
  const std::size_t backlog;
  const double learning_seconds;
  const bool replays;  // whether work that repeats is replayed automatically
  const bool has_allocators;
  const std::function<void()> before_waiting;
  const std::function<void()> while_waiting;
  std::function<void(const error&)> on_unreported;
  const observation observed;
  executor runner;
  users_policy policy;
  dropped_arrays dropped;
  /// By which the step timer tells, without the lock, that the caller has fallen silent.
  struct {
    std::atomic<std::uint64_t> calls{0};  // that have been held
    std::uint64_t seen = 0;
    int silent_ticks = 0;
  } step_watch;

private:
  engine_lock lock_;
  std::shared_ptr<engine> inherited_self_;
  engine_state state_;

public:
  // These use the state, so they must end before it does.
  std::unique_ptr<front> entry;
  ticker timer;
  ticker step_timer;
};

}  // namespace placid::detail
