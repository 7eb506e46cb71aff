// Each small copy costs a kilobyte of records, and cuts its array's map, which slows every later
// task on those cells. So when there are many, the stale ones are freed and the rest are joined.
#include <algorithm>

#include "residency/binder.hpp"

namespace placid::detail {

namespace {

/// A program with fewer copies of an array than this keeps them as they are.
constexpr std::size_t least_thinned = 64;
/// Larger stale copies are kept, since making one again would cost more than it slows the searches.
constexpr std::size_t most_freed_bytes = 256 * kib;
/// The most bytes that a small copy has, and the memory that it is worth spending to be rid of one.
constexpr std::size_t fragment_bytes = 16 * kib;
constexpr std::size_t most_joined_waste = 4;
/// Each row that moves into a joined copy costs a miss of the cache, and may touch a fresh page. So
/// a long column costs more to move than to keep, however few its bytes.
constexpr index_t most_moved_rows = 256;

bool is_fragment(const array_shape& shape, const region& cells) {
  const int fastest = shape.order[std::max(shape.rank, 1) - 1];
  const index_t row = extent(cells, fastest);
  return shape.bytes_of(cells) <= fragment_bytes &&
         (row == extent(shape.bounds, fastest) || volume(cells) <= most_moved_rows * row);
}

/// Frees the small stale copies in an account, and returns those left that could be joined. A
/// replay names the same cells in each round, so it frees none.
std::vector<instance*> free_stale(instance_store& store, array_state& array, std::size_t account) {
  std::vector<instance*> copies = movable_copies(array, array.shape.bounds, account);
  std::erase_if(copies, [&](instance* copy) {
    if (copy->has_margin) return true;
    if (store.graph.is_replaying() || copy->is_reserved || copy->last_use == store.index.tick() ||
        array.shape.bytes_of(copy->memory.box) > most_freed_bytes || has_valid_cells(array, *copy))
      return false;
    store.release(array, *copy);
    return true;
  });
  return copies;
}

}  // namespace

std::optional<instance_shape> thin_fragments(instance_store& store, const request& wanted,
                                             place_memory& memory) {
  array_state& array = *wanted.array;
  const array_shape& shape = array.shape;
  if (array.copies.size() < least_thinned || !contains(shape.bounds, wanted.room)) return {};
  array.until_thinning.resize(std::max(array.until_thinning.size(), memory.account() + 1));
  std::size_t& countdown = array.until_thinning[memory.account()];
  if (countdown > 0 && --countdown > 0) return {};

  const std::vector<instance*> copies = free_stale(store, array, memory.account());
  countdown = std::max(copies.size(), least_thinned);  // so searches stay cheap
  region around = wanted.room;
  std::size_t used = wanted.bytes_of_room();
  std::size_t small = 0;
  for (const instance* each : copies) {
    around = hull(around, each->memory.box);
    used += shape.bytes_of(each->memory.box);
    small += is_fragment(shape, each->memory.box) || array.has_grown ? 1 : 0;
  }
  if (small < std::max(least_thinned, copies.size()) / 2) return {};
  // Both must fit for a while, and one large copy could not be evicted in pieces.
  const std::size_t most =
      std::min(most_joined_waste * used + fragment_bytes * small, memory.limit() / 16);
  for (const region& box : {shape.bounds, with_slack(around, 2, shape.bounds)}) {
    if (shape.bytes_of(box) > most || !memory.has_room(shape.bytes_of(box))) continue;
    countdown = least_thinned;
    return instance_shape{box, volume(wanted.room), 0};
  }
  return {};
}

}  // namespace placid::detail
