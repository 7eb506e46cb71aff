// How far a new compact copy grows, to take in those that it meets.
#include <algorithm>
#include <optional>

#include "residency/binder.hpp"

namespace placid::detail {

namespace {

/// A compact copy that has grown is at most this many times the cells asked for.
constexpr index_t most_waste = 2;
/// A piece gains its halo in this many steps, which need no slack.
constexpr int exact_growths = 2;

/// A lower bound on the cells of a copy that have been used. Uses of its slack are not counted when
/// they happen, so its valid cells stand for them.
index_t cells_used_in(array_state& array, const instance& copy) {
  if (copy.growths <= exact_growths) return copy.used_cells;
  index_t valid = 0;
  array.cells().inspect(array.cells_in(copy), [&](cell& each, const region& part) {
    if (each.in(&copy).valid) valid += volume(part);
  });
  return std::max(valid, copy.used_cells);
}

}  // namespace

/// Where memory is tight, a copy takes in only those that it mostly shares: the neighbouring
/// windows of a sweep must stay apart, to be evicted apart.
instance_shape choose_shape(const request& wanted, const place_memory& memory, bool is_tight) {
  array_state& array = *wanted.array;
  const region& cells = wanted.room;
  const instance_shape exact = instance_shape::exact(cells);
  instance_shape grown = exact;
  const instance* largest = nullptr;
  for (const instance* other : movable_copies(array, cells, memory.account())) {
    const index_t shared = volume(intersection(other->memory.box, cells));
    if (is_tight && shared <= volume(cells) / 2) continue;
    grown.box = hull(grown.box, other->memory.box);
    grown.used_cells += std::max<index_t>(cells_used_in(array, *other) - shared, 0);
    grown.growths = std::max(grown.growths, other->growths + 1);
    if (largest == nullptr || is_better(*other, *largest)) largest = other;
  }
  if (volume(grown.box) / most_waste > grown.used_cells) return exact;
  if (is_tight && array.shape.bytes_of(grown.box) > memory.limit() / 16) return exact;
  grown.allocated = grown.box;
  if (grown.growths <= exact_growths) return grown;
  // With slack, a window that slides causes a copy every so often, and not on every step.
  for (index_t share = 2; share <= 16; share *= 2) {
    const region roomy =
        with_slack(grown.box, share, hull(array.shape.bounds, grown.box), &largest->memory.box);
    if (volume(roomy) <= most_waste * grown.used_cells)
      return {grown.box, grown.used_cells, grown.growths, roomy};
  }
  // With none, a small window would copy all the rest at each step.
  return volume(cells) < volume(grown.box) / 8 ? exact : grown;
}

region with_slack(const region& box, index_t share, const region& bounds, const region* before) {
  region wider = box;
  for (int d = 0; d < max_rank; ++d) {
    if (before == nullptr || box.lo[d] < before->lo[d]) wider.lo[d] -= extent(box, d) / share;
    if (before == nullptr || box.hi[d] > before->hi[d]) wider.hi[d] += extent(box, d) / share;
  }
  return intersection(wider, bounds);
}

}  // namespace placid::detail
