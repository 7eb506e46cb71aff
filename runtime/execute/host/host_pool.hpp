// Runs ready host operations, most urgent first, on the threads of an arena.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <mutex>
#include <queue>
#include <thread>
#include <vector>

#include "base/spin.hpp"
#include "execute/host/arena.hpp"
#include "execute/operation.hpp"

namespace placid::detail {

/// oneTBB leaves one core to the caller, so it supplies all the threads but one. The last slot goes
/// to a caller that waits for everything, or else to a stand-in thread. The stand-in acts when a
/// caller lends its core, or when ready work has not moved for a millisecond, so that a task that
/// blocks, or a oneTBB that is busy elsewhere, never stops the rest.
class host_pool {
public:
  /// Runs an operation, and may return one that it made ready, for the same thread to run next.
  using runner = operation* (*)(operation&);

  host_pool(arena& threads, runner run) : arena_(threads), run_(run) {}

  [[nodiscard]] int threads() const { return arena_.threads(); }

  void push(operation& ready);
  [[nodiscard]] bool has_queued() const { return queued() > 0; }
  /// Whether running `next` at once would pass no more urgent work.
  [[nodiscard]] bool may_skip_queue(const operation& next) const {
    return next.priority >= top_priority_.load(std::memory_order_relaxed);
  }

  /// Calls part(i) for each i below `count`, here and on any threads that are free. The first
  /// exception stops the rest, and is rethrown.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& part);

  /// Runs `first`, if there is one, and then ready work, on this thread until there is none or
  /// done(). Returns whether any ran; if not, `first` has been queued.
  bool help(const std::function<bool()>& done, operation* first = nullptr);

  /// While one of these lives, its thread is blocked, so the stand-in may use that core.
  class lent_core : immovable {
  public:
    explicit lent_core(host_pool& pool);
    ~lent_core();

  private:
    host_pool& pool_;
  };

  /// Returns once no thread is running work. Nothing may be queued.
  void stop();

private:
  using held_lock = std::unique_lock<spin_mutex>;

  struct shared_loop {
    std::size_t count;
    const std::function<void(std::size_t)>& part;
    std::atomic<std::size_t> next{0};
    std::atomic<int> helpers{0};
    std::atomic<bool> failed{false};
    std::exception_ptr problem{};

    void run_parts();
  };

  [[nodiscard]] std::size_t queued() const { return queued_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool stand_in_is_wanted() const;
  void publish_queue();
  void wake_and_unlock(held_lock& held);
  void run_one(held_lock& held, const std::function<bool()>* done);
  /// Returns how many ran.
  std::uint64_t run_chain(operation* next, const std::function<bool()>* done);
  void run_in_last_slot(held_lock& held, const std::function<bool()>& done,
                        operation* first = nullptr);
  /// Waits for work to be queued. Returns false if none came for a while.
  bool await_work(held_lock& held);
  void work();
  void nap(held_lock& held);
  void stand_in();

  arena& arena_;
  runner run_;

  alignas(cache_line) spin_mutex lock_;
  bool last_slot_taken_ = false;
  bool stand_in_asleep_ = true;
  bool stand_in_naps_ = false;
  int workers_ = 0;       // enqueued in the arena, or running
  int idle_workers_ = 0;  // those of them that hold no work
  int lent_cores_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t batch_ = 0;  // operations run since the stand-in last had nothing to do
  std::priority_queue<ready_operation> ready_;
  std::vector<shared_loop*> loops_;  // once for each helper wanted

  // Read without the lock.
  alignas(cache_line) std::atomic<std::size_t> queued_{0};
  std::atomic<bool> stopping_{false};
  alignas(cache_line) std::atomic<int> top_priority_{std::numeric_limits<int>::min()};

  alignas(cache_line) spin_mutex lookout_;

  alignas(cache_line) std::condition_variable_any wake_stand_in_;
  std::thread stand_in_;
};

}  // namespace placid::detail
