// A thread that launches cached steps, while their caller goes on submitting.
#pragma once

#include <mutex>
#include <vector>

#include "base/spin.hpp"
#include "base/ticker.hpp"
#include "execute/operation.hpp"

namespace placid::detail {

/// It is not one of the host's threads, which long tasks may keep busy.
class launching_thread {
public:
  explicit launching_thread(void (*issue)(operation&)) : issue_(issue) {}

  void add(operation& step) {
    {
      const std::scoped_lock held(lock_);
      ready_.push_back(&step);
    }
    thread_.wake();
  }

  void stop() { thread_.stop(); }

private:
  bool issue_all() {
    {
      const std::scoped_lock held(lock_);
      taken_.swap(ready_);
    }
    for (operation* each : taken_) issue_(*each);
    taken_.clear();
    return false;
  }

  void (*issue_)(operation&);
  spin_mutex lock_;
  std::vector<operation*> ready_;
  std::vector<operation*> taken_;
  ticker thread_{std::chrono::microseconds(0), [this] { return issue_all(); }};
};

}  // namespace placid::detail
