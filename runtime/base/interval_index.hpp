// Finds, among many intervals, the few that may meet another.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <ranges>

namespace placid::detail {

/// Intervals are sorted by the power of two of their length, and then by their start. So a search
/// looks back no further than it must.
template <class T>
class interval_index {
  using entries = std::multimap<std::pair<int, std::uint64_t>, T>;

public:
  using position = typename entries::iterator;

  position add(std::uint64_t begin, std::uint64_t end, T value) {
    return entries_.emplace(std::pair(static_cast<int>(std::bit_width(end - begin)), begin),
                            std::move(value));
  }
  void remove(position gone) { entries_.erase(gone); }

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] auto values() const { return std::views::values(entries_); }

  /// Calls visit(value) for every interval that meets or touches this one, and for some nearby.
  template <class Visit>
  void for_each_near(std::uint64_t begin, std::uint64_t end, Visit visit) const {
    for (auto next = entries_.begin(); next != entries_.end();) {
      const int power = next->first.first;
      const std::uint64_t reach = std::min(std::uint64_t{1} << power, begin);
      const std::pair last(power, end);
      for (next = entries_.lower_bound({power, begin - reach});
           next != entries_.end() && next->first <= last; ++next)
        visit(next->second);
      if (power == entries_.rbegin()->first.first) return;
      next = entries_.lower_bound({power + 1, 0});
    }
  }

private:
  entries entries_;
};

}  // namespace placid::detail
