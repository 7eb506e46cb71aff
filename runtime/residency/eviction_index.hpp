// What each account holds, and what the pending tasks will want of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "residency/eviction_order.hpp"
#include "residency/request.hpp"
#include "residency/upcoming_uses.hpp"

namespace placid::detail {

/// The mappings or visits of a copy that meet some of its bytes.
std::vector<evictable*> parts_in(const instance& copy, byte_range bytes);

/// It only keeps records, from which the evictor chooses.
class eviction_index {
public:
  /// An attempt to prepare begins. What the last one used may now be evicted.
  void begin() {
    ++now_.tick;
    if (!pressed_.empty()) relax();
  }

  [[nodiscard]] std::uint64_t tick() const { return now_.tick; }
  [[nodiscard]] bool has_pressure() const { return !pressed_.empty(); }
  [[nodiscard]] bool is_pressed(std::size_t account) const {
    return account < orders_.size() && orders_[account].is_pressed();
  }
  /// Puts an account under pressure, since it is short of memory. Returns whether it was not
  /// already.
  bool press(std::size_t account);

  /// Memory that is added at a device, or that visits one, cannot be evicted during this attempt.
  evictable& add(array_state& array, instance& copy, std::size_t account, evictable::form kind,
                 byte_range span, const region& cells);
  void remove(evictable& gone);
  /// Keeps its last use, so that its interval is known when it comes back.
  static void remember(const evictable& evicted);
  /// The copy has passed to the array's next shape.
  void move_to(array_state& array, instance& copy);

  /// Notes a use. The memory of `room` cannot be evicted during this attempt.
  void touch(instance& copy, const region& room, bool writes) {
    copy.last_use = now_.tick;
    if (!pressed_.empty()) touch_evictables(copy, room, writes);
  }

  evictable* choose(std::size_t account, std::uint64_t lead) {
    return orders_[account].choose(now_, lead);
  }

  // The pending queue. Each entry is announced, and retracted once it has been planned, in order.

  void announce(const request& wanted);
  void end_announcing() { ++now_.horizon; }
  void retract(const request& wanted);
  void end_retracting() { ++now_.position; }
  /// Whether any entry waits behind the one being planned.
  [[nodiscard]] bool sees_ahead() const { return now_.horizon > now_.position + 1; }

private:
  eviction_order& order_of(std::size_t account);
  void relax();
  void touch_evictables(instance& copy, const region& room, bool writes);
  std::uint64_t next_use(const evictable& which, std::uint64_t from);
  template <class Action>
  void for_each_ranked(const instance& copy, const region& cells, Action action);
  template <class Action>
  void for_each_ranked(const request& wanted, Action action);

  moment now_;
  std::deque<eviction_order> orders_;  // by account
  std::vector<std::size_t> pressed_;
  std::unordered_map<const array_state*, upcoming_uses> upcoming_;
};

}  // namespace placid::detail
