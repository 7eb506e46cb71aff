// A thread that waits for the disk, so that no thread which could be computing does.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <placid/completion.hpp>

#include "base/ticker.hpp"

namespace placid::detail {

class disk_thread {
public:
  /// For the body of a host task, which then ends when `work` has, or fails with what that throws.
  void finish_task_with(std::function<void()> work) {
    {
      const std::scoped_lock held(lock_);
      jobs_.push_back({complete_later(), std::move(work)});
    }
    thread_.wake();
  }

private:
  struct job {
    completion task;
    std::function<void()> work;
  };

  /// Returns whether there was one.
  bool run_next() {
    std::unique_lock held(lock_);
    if (jobs_.empty()) return false;
    job next = std::move(jobs_.front());
    jobs_.pop_front();
    held.unlock();
    std::exception_ptr problem;
    try {
      next.work();
    } catch (...) {
      problem = std::current_exception();
    }
    next.work = nullptr;  // whoever waits for the task finds its captures gone
    problem ? next.task.fail(problem) : next.task.finish();
    return true;
  }

  std::mutex lock_;
  std::deque<job> jobs_;
  ticker thread_{std::chrono::microseconds(0), [this] { return run_next(); }};
};

}  // namespace placid::detail
