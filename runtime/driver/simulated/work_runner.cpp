// Deferred execution of simulated work.
#include "driver/simulated/work_runner.hpp"

#include <chrono>

namespace placid::detail::simulated {

namespace {
constexpr std::size_t runner_threads = 4;
constexpr std::size_t most_held = 256;
constexpr std::chrono::milliseconds longest_hold(1);
}  // namespace

work_runner::~work_runner() {
  {
    const std::scoped_lock held(lock_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void work_runner::notice_work() {
  while (threads_.size() < runner_threads) threads_.emplace_back([this] { serve(); });
  if (streams_.waiting_items() - released_ > most_held) release(streams_.waiting_items());
  if (!timing_) wake_.notify_one();
}

void work_runner::hurry() {
  if (released_ == 0 && streams_.waiting_items() > 0)
    release(1 + random_() % streams_.waiting_items());
}

void work_runner::release(std::size_t items) {
  released_ = items;
  wake_.notify_one();
}

void work_runner::run_until(std::unique_lock<std::mutex>& held, const history& point) {
  while (!streams_.has_run(point)) {
    release(streams_.waiting_items());
    progress_.wait(held);
  }
}

void work_runner::serve() {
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

}  // namespace placid::detail::simulated
