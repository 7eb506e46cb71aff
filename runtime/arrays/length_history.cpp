// Keeps an array's earlier lengths for as long as a task may ask for them.
#include "arrays/length_history.hpp"

#include <algorithm>
#include <mutex>

namespace placid::detail {

region length_history::bounds_for(serial_number op) const {
  // resize() stores these two in the other order.
  const index_t latest = end();
  if (op >= first_to_see_end_) return bounds_with(latest);
  const std::scoped_lock held(lock_);
  const auto later = std::ranges::upper_bound(changes_, op, {}, &change::first);
  return bounds_with(later == changes_.end() || op == resized_by_ ? end() : later->end_before);
}

void length_history::resize(index_t end, const void* key, serial_number by) {
  const std::scoped_lock held(lock_);
  changes_.push_back({end_, unplanned, key});
  resized_by_ = by;
  first_to_see_end_ = unplanned;
  end_ = end;
}

void length_history::take_effect(const void* key, serial_number first, serial_number oldest) {
  const std::scoped_lock held(lock_);
  const auto next = std::ranges::lower_bound(changes_, unplanned, {}, &change::first);
  if (next == changes_.end() || next->key != key) return;
  next->first = first;
  first_to_see_end_ = changes_.back().first;
  changes_.erase(changes_.begin(), std::ranges::upper_bound(changes_, oldest, {}, &change::first));
}

}  // namespace placid::detail
