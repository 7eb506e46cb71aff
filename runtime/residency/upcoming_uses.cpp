// Finds the next use of some cells, without looking at every use in a long queue.
#include "residency/upcoming_uses.hpp"

#include <algorithm>

namespace placid::detail {

namespace {

/// Looking at this many uses in turn takes about as long as asking the index.
constexpr int most_searched_in_turn = 64;

/// The dimension in which a box is the smallest share of its array. Others are likely to be apart
/// from it there, as the columns of a matrix are.
int narrowest_dimension(const region& cells, const region& bounds) {
  constexpr dimension_order all{0, 1, 2, 3};
  return std::ranges::min(all, {}, [&](int d) {
    return static_cast<double>(extent(cells, d)) / static_cast<double>(extent(bounds, d));
  });
}

}  // namespace

void upcoming_uses::remove_first() {
  if (indexed_ > 0) {
    index_.remove(uses_.front().entry);
    --indexed_;
  }
  uses_.pop_front();
}

std::pair<std::uint64_t, std::uint64_t> upcoming_uses::interval_of(const region& cells) const {
  const auto unsigned_index = [](index_t index) {
    return static_cast<std::uint64_t>(index) + (std::uint64_t{1} << 62);
  };
  return {unsigned_index(cells.lo[dimension_]), unsigned_index(cells.hi[dimension_])};
}

void upcoming_uses::update_index() {
  if (indexed_ == 0) dimension_ = narrowest_dimension(uses_.back().cells, bounds_);
  for (; indexed_ < uses_.size(); ++indexed_) {
    use& next = uses_[indexed_];
    const auto [begin, end] = interval_of(next.cells);
    next.entry = index_.add(begin, end, &next);
  }
}

std::uint64_t upcoming_uses::first_of(place_id place, const region& cells, std::uint64_t from) {
  const auto matches = [&](const use& each) {
    return each.place == place && overlap(each.cells, cells);
  };
  auto next = std::ranges::lower_bound(uses_, from, {}, &use::position);
  for (int searched = 0; searched < most_searched_in_turn; ++searched, ++next) {
    if (next == uses_.end()) return 0;
    if (matches(*next)) return next->position;
  }
  update_index();
  std::uint64_t first = 0;
  const auto [begin, end] = interval_of(cells);
  index_.for_each_near(begin, end, [&](const use* each) {
    if (each->position >= from && (first == 0 || each->position < first) && matches(*each))
      first = each->position;
  });
  return first;
}

}  // namespace placid::detail
