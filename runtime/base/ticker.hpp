// A thread that calls a function at intervals, for as long as that has more to do.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "base/immovable.hpp"

namespace placid::detail {

/// The thread starts when first woken, and uses no CPU between tasks.
class ticker : immovable {
public:
  /// tick() returns whether it wants to be called again.
  ticker(std::chrono::microseconds interval, std::function<bool()> tick)
      : interval_(interval), tick_(std::move(tick)) {}
  ~ticker() { stop(); }

  void wake() {
    const std::scoped_lock held(lock_);
    if (stopping_ || std::exchange(wanted_, true)) return;
    if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
    changed_.notify_one();
  }

  void stop() {
    {
      const std::scoped_lock held(lock_);
      stopping_ = true;
    }
    changed_.notify_one();
    if (thread_.joinable()) thread_.join();
  }

private:
  void serve() {
    for (std::unique_lock held(lock_);;) {
      changed_.wait(held, [this] { return wanted_ || stopping_; });
      if (interval_.count() > 0) changed_.wait_for(held, interval_, [this] { return stopping_; });
      if (stopping_) return;
      wanted_ = false;
      held.unlock();
      const bool again = tick_();
      held.lock();
      wanted_ |= again;
    }
  }

  std::chrono::microseconds interval_;
  std::function<bool()> tick_;
  std::mutex lock_;
  std::condition_variable changed_;
  bool wanted_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace placid::detail
