// Finds a body's call whose order with one of the program's is left to timing.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "engine/session.hpp"

namespace placid::detail {

/// A body submits its calls whenever it happens to run. So they have no order with what the program
/// has submitted after that body's task, unless it has waited in between.
class nested_calls {
public:
  explicit nested_calls(engine& core) : core_(core) {}

  /// Calls `submit`, unless it throws usage_error for such a conflict.
  void check(const call_view& call, const std::function<void()>& submit);
  /// After any wait, since that may have been for the bodies.
  void note_wait();

private:
  struct use {
    std::uint64_t array;
    region cells;
    bool writes;
    std::size_t tasks_before;  // that had been planned
    std::string submitter;     // the body's task, or empty
    std::uint64_t call = 0;
  };

  [[nodiscard]] std::vector<use> uses_of(const call_view& call, const operation* parent) const;
  void require_no_conflict(const call_view& call, const use& own, const operation* parent) const;

  engine& core_;
  std::mutex lock_;
  std::uint64_t calls_ = 0;
  std::deque<use> of_program_;
  std::deque<use> of_bodies_;
};

}  // namespace placid::detail
