// An array's bounds, now and as each unfinished task is to see them.
#pragma once

#include <atomic>
#include <limits>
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
  [[nodiscard]] region bounds_for(serial_number op) const;

  /// When resize() is called. `key` tells this change from others, and `by` is the operation whose
  /// body calls, or 0.
  void resize(index_t end, const void* key, serial_number by);
  /// When its turn comes to be planned: operations from `first` on see it. Those before `oldest`
  /// have all finished.
  void take_effect(const void* key, serial_number first, serial_number oldest);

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
