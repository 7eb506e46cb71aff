// Ends the program if a step of it hangs.
#pragma once

#include <chrono>
#include <cstdlib>
#include <future>
#include <iostream>
#include <string>
#include <thread>

namespace info {

/// A broken link can hang a kernel, which nothing in the process could then stop. So if this object
/// outlives its limit, it names the step and exits.
class watchdog {
public:
  explicit watchdog(const std::string& step,
                    std::chrono::milliseconds limit = std::chrono::minutes(2)) {
    watcher_ = std::jthread([step, limit, ended = running_.get_future()] {
      if (ended.wait_for(limit) == std::future_status::ready) return;
      std::cerr << "placid-info: \"" << step << "\" has hung; try the machine option peers=none\n";
      std::_Exit(1);
    });
  }

private:
  std::jthread watcher_;
  std::promise<void> running_;  // ends first, which wakes the watcher
};

}  // namespace info
