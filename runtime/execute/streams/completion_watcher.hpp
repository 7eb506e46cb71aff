// Holds operations until the host has seen the device work before them complete.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <queue>
#include <thread>
#include <vector>

#include "execute/streams/lane.hpp"

namespace placid::detail {

/// It polls events: a host function in the stream costs three times as much, and never runs after
/// a fault. Its thread sleeps while nothing is watched.
class completion_watcher {
public:
  /// The thread calls `poll`, which calls collect() and returns what that does.
  completion_watcher(failure_log& failures, std::function<bool()> poll)
      : failures_(failures), poll_(std::move(poll)) {}

  void watch(operation& op, lane_point point);
  [[nodiscard]] bool is_watching() const { return watched_.load(std::memory_order_relaxed) > 0; }

  /// Calls release(op, keep) on each operation whose point has been reached, and returns whether
  /// there was one. Does nothing while another thread is collecting.
  bool collect(void (*release)(operation&, operation**), operation** keep);

  /// Counts the callers that are polling. While there are any, the watcher's thread does not poll.
  void add_pollers(int count) { pollers_.fetch_add(count, std::memory_order_relaxed); }

  void stop();

private:
  struct watch_entry {
    std::uint64_t sequence;
    operation* op;

    friend bool operator<(const watch_entry& a, const watch_entry& b) {
      return a.sequence > b.sequence;
    }
  };

  struct watched_lane {
    lane* where;
    std::priority_queue<watch_entry> entries;  // earliest first
  };

  void serve();

  failure_log& failures_;
  std::function<bool()> poll_;
  std::atomic<std::size_t> watched_{0};
  std::atomic<int> pollers_{0};
  std::atomic<bool> stopping_{false};

  spin_mutex lock_;
  std::vector<watched_lane> lanes_;
  bool asleep_ = true;
  std::condition_variable_any wake_;
  std::thread thread_;

  std::mutex collecting_;
  std::vector<lane*> polled_;
  std::vector<operation*> released_;
};

}  // namespace placid::detail
