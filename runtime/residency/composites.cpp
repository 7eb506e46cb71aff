// Copies whose pages belong to several places.

#include "residency/binder.hpp"

namespace placid::detail {

namespace {

void back_composite(instance_store& store, array_state& array, instance& copy,
                    const region& cells) {
  copy.owners->for_each_run(copy.memory.span_of(cells), [&](place_id owner, byte_range bytes) {
    store.back(array, copy, store.accounts.open(owner), bytes);
  });
}

}  // namespace

/// An array keeps one composite copy, so a new one takes over what is valid in the last. If there
/// is no link, or no room for both, the last one stays as a source.
instance& make_composite(instance_store& store, const request& wanted, int priority) {
  array_state& array = *wanted.array;
  const array_shape& shape = array.shape;
  const auto find_composite = [&](bool is_wanted) -> instance* {
    for (const replica& each : array.cells().at(shape.bounds.lo).replicas) {
      if (each.copy->owners && each.copy->is_at(wanted.place, wanted.space) == is_wanted)
        return each.copy;
    }
    return nullptr;
  };
  instance* copy = find_composite(true);
  if (instance* last = find_composite(false); copy == nullptr && last != nullptr &&
                                              !last->is_outdated &&
                                              last->owners->has_same_pages(*wanted.owners)) {
    copy = last;
    copy->space = *wanted.space;
  }
  if (copy == nullptr) {
    store.accounts.open(wanted.place);
    instance made{wanted.place, memory_kind::device, shape.dense(shape.bounds)};
    made.pages = std::make_shared<page_range>(store.machine, wanted.place, array.bytes);
    made.memory.base = made.pages->base();
    made.space = *wanted.space;
    made.owners = wanted.owners->shared_from_this();
    copy = &array.add_copy(std::move(made));
  }
  store.index.touch(*copy, wanted.room, false);
  back_composite(store, array, *copy, wanted.room);
  try {
    while (instance* last = find_composite(false)) {
      if (!store.transfers.can_copy(*last, *copy)) break;
      array.cells().inspect(array.cells_in(*last), [&](cell& each, const region& part) {
        if (each.has_values_in(each.in(last))) back_composite(store, array, *copy, part);
      });
      store.replace(array, *last, *copy, priority);
    }
  } catch (const shortage&) {  // NOLINT(bugprone-empty-catch): see above
  }
  return *copy;
}

}  // namespace placid::detail
