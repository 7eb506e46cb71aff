// Ends the program if a step of it hangs.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>

namespace info {

/// A broken link can hang a kernel, which nothing in the process could then stop. So if a step
/// outlasts the limit, this names it and exits.
class watchdog {
public:
  explicit watchdog(std::chrono::milliseconds limit = std::chrono::minutes(2))
      : watcher_([this, limit](const std::stop_token& stop) { watch(stop, limit); }) {}

  /// The step lasts until the next begins.
  void begin(const std::string& step) {
    const std::scoped_lock held(lock_);
    step_ = step;
    ++steps_;
    changed_.notify_one();
  }
  /// For a wait that may rightly be long, such as that for another rank's checks.
  void pause() { begin(""); }

private:
  void watch(const std::stop_token& stop, std::chrono::milliseconds limit) {
    std::unique_lock held(lock_);
    while (!stop.stop_requested()) {
      const auto has_moved_on = [this, seen = steps_] { return steps_ != seen; };
      if (changed_.wait_for(held, stop, limit, has_moved_on) || stop.stop_requested() ||
          step_.empty())
        continue;
      std::cerr << "placid-info: \"" << step_
                << "\" has hung. If it uses two GPUs, try the machine option peers=none.\n";
      std::_Exit(1);
    }
  }

  std::mutex lock_;
  std::condition_variable_any changed_;
  std::string step_;
  unsigned steps_ = 0;
  std::jthread watcher_;  // last, since it uses the rest
};

}  // namespace info
