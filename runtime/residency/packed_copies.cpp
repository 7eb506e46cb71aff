// A packed access needs its cells without gaps. If the copy that holds them has more, it gets one
// of its own beside that.
#include "residency/binder.hpp"

namespace placid::detail {

namespace {

/// Once this many earlier copies meet a new one, their values go back to the larger copy and they
/// are freed. A sliding window would otherwise leave ever more behind.
constexpr std::size_t most_overlapping = 8;

}  // namespace

bool is_packed_in(const request& wanted, const instance& copy) {
  return is_laid_out_as(copy.memory, wanted.array->shape.dense(wanted.room));
}

instance& make_packed(instance_store& store, const request& wanted, instance& holder,
                      int priority) {
  array_state& array = *wanted.array;
  place_memory& memory = store.open(wanted);
  std::vector<instance*> earlier = movable_copies(array, wanted.room, memory.account());
  std::erase_if(earlier, [&](const instance* each) {
    return each == &holder || each->last_use == store.index.tick() ||
           !holder.holds(each->memory.box);
  });
  if (earlier.size() >= most_overlapping) {
    for (instance* each : earlier) store.replace(array, *each, holder, priority);
  }
  store.note_addition(array);
  return store.make_compact(wanted, memory, instance_shape::exact(wanted.room));
}

}  // namespace placid::detail
