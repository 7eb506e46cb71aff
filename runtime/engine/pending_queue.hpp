// Lowered work that is held back while memory is short, so that eviction can see what comes next.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <string>

#include "plan/planner.hpp"

namespace placid::detail {

/// Used only under the engine's lock. Entries are numbered in the order held, and planned in that
/// order.
class pending_queue {
public:
  using action = std::function<deferral(planner&)>;

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t tasks() const { return tasks_; }
  /// The number of the first entry, and one past the last.
  [[nodiscard]] std::uint64_t begin() const { return begin_; }
  [[nodiscard]] std::uint64_t end() const { return begin_ + entries_.size(); }

  /// Takes over the work, makes its bodies, and copies all that it borrows from the caller. Throws,
  /// with nothing changed, only if making a body does.
  void hold(planner& plans, work& call);
  /// For what changes an array or a budget, or plans by itself. It is called again after a
  /// deferral.
  void hold(planner& plans, action change, bool counts_as_task = false);

  /// Plans the first entry, or else leaves it stalled.
  void plan_first(planner& plans);
  /// What the first entry is waiting for, if anything.
  [[nodiscard]] const deferral& stall() const { return stall_; }
  /// Tells stalls apart, for a caller that waits without the lock.
  [[nodiscard]] std::uint64_t stall_number() const { return stalls_; }
  void end_stall(std::uint64_t number) {
    if (number == stalls_) stall_.reset();
  }

  /// For a timer: returns the end of the entries that have waited long enough. That is all of them
  /// if none has come since the last tick, and otherwise those from 16 ticks ago.
  std::uint64_t tick();

  /// How many threads are waiting for it to be empty. While there are any, a submitter plans all
  /// the entries before it adds one.
  int emptiers = 0;

private:
  struct entry {
    work call;
    action change;

    // What the work points into.
    std::string name;
    std::vector<argument> arguments;
    std::list<exec_place> places;
    std::list<std::vector<std::byte>> elements;
  };

  static void own_references(entry& held);

  std::deque<entry> entries_;
  std::uint64_t begin_ = 0;
  std::size_t tasks_ = 0;
  eviction_effort effort_;  // for the first entry
  deferral stall_;
  std::uint64_t stalls_ = 0;
  std::array<std::uint64_t, 16> ends_{};  // at the last ticks, the latest last
};

}  // namespace placid::detail
