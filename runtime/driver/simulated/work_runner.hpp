// The threads that stand in for GPUs.
#pragma once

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
class work_runner {
public:
  work_runner(std::mutex& lock, stream_model& streams, std::uint64_t seed)
      : lock_(lock), streams_(streams), random_(seed) {}
  work_runner(const work_runner&) = delete;
  work_runner& operator=(const work_runner&) = delete;
  ~work_runner();

  void notice_work();
  /// Lets a random share of the held work go.
  void hurry();
  void run_until(std::unique_lock<std::mutex>& held, const history& point);

  /// From now on, work is dropped unrun.
  void drop_work() { dropping_ = true; }

private:
  void release(std::size_t items);
  void serve();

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
