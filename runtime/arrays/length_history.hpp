// An array's bounds, now and as each unfinished task is to see them.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>
#include <mutex>
#include <vector>

#include "base/spin.hpp"
#include "execute/operation.hpp"
#include "geometry/region.hpp"

namespace placid::detail {

/// A body that asks a handle for its size may run after a later resize(), and must not see that.
/// The changes are made under the engine's lock. Questions need no lock.
class length_history {
public:
  length_history(const region& bounds, int slowest)
      : first_bounds_(bounds), slowest_(slowest), end_(bounds.hi[slowest]) {}

  [[nodiscard]] int slowest() const { return slowest_; }
  /// Of the slowest dimension.
  [[nodiscard]] index_t end() const { return end_.load(); }
  [[nodiscard]] region bounds() const { return bounds_with(end()); }
  /// As they are for the body of this operation.
  [[nodiscard]] region bounds_for(serial_number op) const {
    // resize() stores these two in the other order.
    const index_t latest = end();
    if (op >= first_to_see_end_) return bounds_with(latest);
    const std::scoped_lock held(lock_);
    const auto later = std::ranges::upper_bound(changes_, op, {}, &change::first);
    return bounds_with(later == changes_.end() || op == resized_by_ ? end() : later->end_before);
  }

  /// When resize() is called. `key` tells this change from others, and `by` is the operation whose
  /// body calls, or 0.
  void resize(index_t end, const void* key, serial_number by) {
    const std::scoped_lock held(lock_);
    changes_.push_back({end_, unplanned, key});
    resized_by_ = by;
    first_to_see_end_ = unplanned;
    end_ = end;
  }
  /// When its turn comes to be planned: operations from `first` on see it. Those before `oldest`
  /// have all finished.
  void take_effect(const void* key, serial_number first, serial_number oldest) {
    const std::scoped_lock held(lock_);
    const auto next = std::ranges::lower_bound(changes_, unplanned, {}, &change::first);
    if (next == changes_.end() || next->key != key) return;
    next->first = first;
    first_to_see_end_ = changes_.back().first;
    changes_.erase(changes_.begin(),
                   std::ranges::upper_bound(changes_, oldest, {}, &change::first));
  }

private:
  static constexpr serial_number unplanned = std::numeric_limits<serial_number>::max();

  struct change {
    index_t end_before;
    serial_number first;
    const void* key;
  };

  [[nodiscard]] region bounds_with(index_t end) const {
    region cells = first_bounds_;
    cells.hi[slowest_] = end;
    return cells;
  }

  const region first_bounds_;
  const int slowest_;
  std::atomic<index_t> end_;
  std::atomic<serial_number> first_to_see_end_{0};
  mutable spin_mutex lock_;
  std::vector<change> changes_;  // oldest first
  serial_number resized_by_ = 0;
};

}  // namespace placid::detail
