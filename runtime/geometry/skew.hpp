// How far a loop must lag behind those before it, for a tile to pass through them all in order.
#pragma once

#include <algorithm>
#include <optional>
#include <placid/box.hpp>

namespace placid::detail {

/// A shorter dimension is more likely a cell's components than a side of the domain.
inline constexpr index_t least_side = 16;

/// A loop with a lag of n takes row r together with row r + n of one that has none. This class sums
/// up how a chain's loops so far have used one array. A use's *reach* is how many rows from its own
/// an iteration may go, or none if it may go anywhere.
class array_skew {
public:
  [[nodiscard]] bool conflicts_with(bool writes) const { return is_written_ || writes; }
  /// No lag is enough between a write and a use that has no reach.
  [[nodiscard]] bool can_order(std::optional<index_t> reach, bool writes) const {
    return !conflicts_with(writes) || (reach && !is_used_whole_);
  }
  [[nodiscard]] bool is_used_whole() const { return is_used_whole_; }

  /// The least lag with which a further loop comes after all that it conflicts with.
  [[nodiscard]] index_t lag_for(index_t reach, bool writes) const {
    const std::optional<index_t> last = writes ? used_at_ : written_at_;
    return last ? *last + reach : 0;
  }

  void add(index_t lag, std::optional<index_t> reach, bool writes) {
    is_written_ |= writes;
    is_used_whole_ |= !reach;
    if (!reach) return;
    used_at_ = std::max(used_at_.value_or(0), lag + *reach);
    if (writes) written_at_ = std::max(written_at_.value_or(0), lag + *reach);
  }

private:
  bool is_written_ = false;
  bool is_used_whole_ = false;
  // The greatest lag of its cells, in a write and in any use.
  std::optional<index_t> written_at_;
  std::optional<index_t> used_at_;
};

}  // namespace placid::detail
