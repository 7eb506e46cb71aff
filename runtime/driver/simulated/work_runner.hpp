// The threads that stand in for GPUs.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "driver/simulated/stream_model.hpp"

namespace placid::detail::simulated {

/// Runs queued work late, and in a seeded legal order, so that a missing wait has every chance to
/// show. Work is held until the host asks about it, much has piled up, or a millisecond passes.
/// Every method but the destructor is called with `lock` held.
class work_runner : immovable {
public:
  work_runner(std::mutex& lock, stream_model& streams, std::uint64_t seed)
      : lock_(lock), streams_(streams), random_(seed) {}
  ~work_runner() {
    {
      const std::scoped_lock held(lock_);
      stopping_ = true;
    }
    wake_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void notice_work() {
    while (threads_.size() < runner_threads) threads_.emplace_back([this] { serve(); });
    if (streams_.waiting_items() - released_ > most_held) release(streams_.waiting_items());
    if (!timing_) wake_.notify_one();
  }
  /// Lets a random share of the held work go.
  void hurry() {
    if (released_ == 0 && streams_.waiting_items() > 0)
      release(1 + random_() % streams_.waiting_items());
  }
  void run_until(std::unique_lock<std::mutex>& held, const history& point) {
    while (!streams_.has_run(point)) {
      release(streams_.waiting_items());
      progress_.wait(held);
    }
  }

  /// From now on, work is dropped unrun.
  void drop_work() { dropping_ = true; }

private:
  static constexpr std::size_t runner_threads = 4;
  static constexpr std::size_t most_held = 256;
  static constexpr std::chrono::milliseconds longest_hold{1};

  void release(std::size_t items) {
    released_ = items;
    wake_.notify_one();
  }
  void serve() {
    std::unique_lock held(lock_);
    while (!stopping_) {
      if (auto work = released_ > 0 ? streams_.start_any(random_) : std::nullopt) {
        --released_;
        // Another thread takes over the rest if this item runs long.
        if (streams_.waiting_items() > 0 && !timing_) wake_.notify_one();
        const bool run = !dropping_;
        held.unlock();
        const clock::time_point start = clock::now();
        work->perform(run);
        const clock::duration took = clock::now() - start;
        work->perform = nullptr;
        held.lock();
        streams_.finish(work->slot, took);
        progress_.notify_all();
      } else if (streams_.waiting_items() > 0 && !timing_) {
        timing_ = true;
        if (wake_.wait_for(held, longest_hold) == std::cv_status::timeout)
          released_ = streams_.waiting_items();
        timing_ = false;
      } else {
        wake_.wait(held);
      }
    }
  }

  std::mutex& lock_;
  stream_model& streams_;
  std::mt19937_64 random_;
  std::condition_variable wake_;
  std::condition_variable progress_;
  std::vector<std::thread> threads_;
  std::size_t released_ = 0;  // items that may start
  bool timing_ = false;       // a thread is counting down the millisecond
  bool dropping_ = false;
  bool stopping_ = false;
};

}  // namespace placid::detail::simulated
