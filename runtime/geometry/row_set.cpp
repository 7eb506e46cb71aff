// The algebra of sets of rows. Each operation takes time in proportion to their runs.
#include "geometry/row_set.hpp"

#include <limits>

#include "geometry/row_pool.hpp"

namespace placid::detail {

namespace {

/// The rows for which keeps(is in a, is in b) holds. It must not hold for those in neither.
template <class Keeps>
std::vector<row_run> combine(std::span<const row_run> a, std::span<const row_run> b, Keeps keeps) {
  // A set is passed edge by edge, and the sweep is inside it after an odd number of them.
  const auto edge = [](std::span<const row_run> runs, std::size_t passed) {
    if (passed == 2 * runs.size()) return std::numeric_limits<index_t>::max();
    return passed % 2 == 0 ? runs[passed / 2].lo : runs[passed / 2].hi;
  };
  std::vector<row_run> result;
  bool is_inside = false;
  for (std::size_t i = 0, j = 0; i < 2 * a.size() || j < 2 * b.size();) {
    const index_t at = std::min(edge(a, i), edge(b, j));
    if (i < 2 * a.size() && edge(a, i) == at) ++i;
    if (j < 2 * b.size() && edge(b, j) == at) ++j;
    if (keeps(i % 2 != 0, j % 2 != 0) == is_inside) continue;
    is_inside ? void(result.back().hi = at) : result.push_back({at, at});
    is_inside = !is_inside;
  }
  return result;
}

/// The runs that meet a range.
std::span<const row_run> runs_near(std::span<const row_run> runs, row_run range) {
  const auto first = std::ranges::upper_bound(runs, range.lo, {}, &row_run::hi);
  return {first, std::ranges::lower_bound(first, runs.end(), range.hi, {}, &row_run::lo)};
}

bool covers(const row_set& outer, const row_set& inner) {
  return outer == inner || (outer.is_one_run() && outer.hull().lo <= inner.hull().lo &&
                            inner.hull().hi <= outer.hull().hi);
}

}  // namespace

bool row_set::meets(row_run range) const {
  return range.lo < range.hi && !runs_near(runs(), range).empty();
}

row_set row_set::within(row_run range) const {
  if (!meets(range)) return {};
  if (range.lo <= hull().lo && hull().hi <= range.hi) return *this;
  return pool().remember(row_pool::operation::within, *this, {}, range, [this, &range] {
    return combine(runs_near(runs(), range), {&range, 1}, std::logical_and{});
  });
}

row_set row_set::bridged(index_t gap) const {
  if (runs().size() < 2 || gap < 1) return *this;
  return pool().remember(row_pool::operation::bridged, *this, {}, {0, gap}, [this, gap] {
    std::vector<row_run> joined{runs().front()};
    for (const row_run& next : runs().subspan(1))
      next.lo - joined.back().hi <= gap ? void(joined.back().hi = next.hi) : joined.push_back(next);
    return joined;
  });
}

row_set operator&(const row_set& a, const row_set& b) {
  if (!a || !b) return {};
  if (a == b) return a;
  if (b.is_one_run()) return a.within(b.hull());
  if (a.is_one_run()) return b.within(a.hull());
  return a.pool().remember(row_pool::operation::both, a, b, {}, [&] {
    return combine(runs_near(a.runs(), b.hull()), runs_near(b.runs(), a.hull()),
                   std::logical_and{});
  });
}

row_set operator|(const row_set& a, const row_set& b) {
  if (!a || !b) return a ? a : b;
  if (covers(a, b)) return a;
  if (covers(b, a)) return b;
  return a.pool().remember(row_pool::operation::either, a, b, {},
                           [&] { return combine(a.runs(), b.runs(), std::logical_or{}); });
}

row_set operator-(const row_set& a, const row_set& b) {
  if (!a || !b.meets(a.hull())) return a;
  if (covers(b, a)) return {};
  return a.pool().remember(row_pool::operation::difference, a, b, {}, [&] {
    return combine(a.runs(), runs_near(b.runs(), a.hull()),
                   [](bool in_a, bool in_b) { return in_a && !in_b; });
  });
}

const std::shared_ptr<const std::vector<index_t>>& row_set::offsets() const {
  std::call_once(rows_->listing, [this] {
    std::vector<index_t> list(static_cast<std::size_t>(size()));
    auto next = list.begin();
    for (const auto& [lo, hi] : runs()) {
      std::iota(next, next + (hi - lo), lo - hull().lo);
      next += hi - lo;
    }
    rows_->offsets = std::make_shared<const std::vector<index_t>>(std::move(list));
  });
  return rows_->offsets;
}

}  // namespace placid::detail
