// The order in which one account's memory would be evicted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <utility>

#include "coherence/array_state.hpp"

namespace placid::detail {

struct evictable;

/// Keyed by how late an evictable is needed, then by its number.
using need_order = std::map<std::pair<std::uint64_t, std::uint64_t>, evictable*>;

/// Memory that can be evicted by itself.
struct evictable {
  enum class form : std::uint8_t {
    block,    // a compact copy
    mapping,  // some pages of a paged or composite copy
    visit,    // some managed memory, while it is on a device
  };

  /// The interval of memory that has not been seen to be used again.
  static constexpr std::uint64_t unknown = std::uint64_t{1} << 40;

  array_state* array;
  instance* copy;
  std::size_t account;
  form kind;
  byte_range span;  // of a block: the bytes that its account counts
  region cells;     // around all those that it holds

  std::uint64_t last_use = 0;
  std::uint64_t interval = unknown;  // the last long one between two uses
  std::uint64_t next_use = 0;        // a position in the pending queue; 0 if none is known
  std::uint64_t turn = 0;            // the order's turn_ at its last use
  bool was_written = false;

  std::uint64_t number = 0;
  need_order::iterator rank{};  // under pressure
  std::list<evictable>::iterator self{};
};

struct moment {
  std::uint64_t tick = 1;      // goes up with each attempt to prepare; what that uses must stay
  std::uint64_t position = 1;  // of the work being planned
  std::uint64_t horizon = 1;   // one past the last position in the pending queue
};

/// What is needed latest goes first. The pending queue tells that where it reaches. Beyond it,
/// memory is expected back after its last interval, so that a cyclic sweep evicts what it has just
/// used, and keeps the rest. Among equals, memory that has not been written goes first.
///
/// The order is kept only *under pressure*. Otherwise a use costs one store, into its copy.
class eviction_order {
public:
  evictable& add(const evictable& made);
  void remove(evictable& gone);

  [[nodiscard]] bool is_pressed() const { return is_pressed_; }
  /// Starts keeping the order. next_use(evictable) looks into the pending queue.
  template <class NextUse>
  void press(const moment& now, NextUse next_use) {
    for (evictable& each : by_age_) {
      each.last_use = each.copy->last_use;
      each.next_use = next_use(each);
      each.turn = 0;
      enter(each);
    }
    by_age_.sort([](const evictable& a, const evictable& b) { return a.last_use < b.last_use; });
    is_pressed_ = true;
    note_shortage(now);
  }
  void note_shortage(const moment& now) { last_shortage_ = now.tick; }
  /// Stops keeping the order if nothing has been short for long. Returns whether it did.
  bool relax(const moment& now);

  // Under pressure.
  void touch(evictable& used, const moment& now, std::uint64_t next_use, bool writes);
  void set_next_use(evictable& which, std::uint64_t position);
  /// Null if everything must stay. It passes over what the last `lead` tasks used, if it has a
  /// choice nearly as good: then the write-back and the next upload overlap those tasks.
  evictable* choose(const moment& now, std::uint64_t lead);

private:
  /// How far down the order choose() has come during one attempt. A task with many accesses needs
  /// many victims, and would otherwise pass over its own memory again for each of them.
  struct search_marks {
    static constexpr need_order::key_type top{UINT64_MAX, UINT64_MAX};

    // What the marks are good for.
    std::uint64_t tick = 0;
    std::uint64_t turn = 0;
    std::uint64_t lead = 0;
    need_order::key_type staying = top;  // nothing from this key up can go
    need_order::key_type recent = top;   // whatever can go from this key up is within the lead
  };

  void enter(evictable& each);
  void note_new_rank(const evictable& each);
  /// Moves the mark down over the entries that `passes`, and returns the next one, or null.
  template <class Predicate>
  evictable* pass_over(need_order::key_type& mark, Predicate passes);
  [[nodiscard]] bool is_overdue(const evictable& each, const moment& now) const;

  std::list<evictable> by_age_;  // the least recently used first
  need_order by_need_;
  search_marks marks_;
  bool is_pressed_ = false;
  std::uint64_t added_ = 0;
  std::uint64_t last_shortage_ = 0;
  /// Counts the tasks that moved on to other memory. It starts above any lead.
  std::uint64_t turn_ = 1024;
  std::uint64_t turn_began_ = 0;
};

}  // namespace placid::detail
