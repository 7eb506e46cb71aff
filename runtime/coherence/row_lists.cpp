// Adopts the offsets of sets as arrays.
#include "coherence/row_lists.hpp"

namespace placid::detail {

array_state& row_lists::of(const row_set& rows) {
  if (const auto known = lists_.find(rows.id()); known != lists_.end()) return *known->second.array;
  const array_shape shape{line(0, rows.size()), {0, 1, 2, 3}, 1, sizeof(index_t)};
  entry made{rows.watch(), rows.offsets(),
             std::make_unique<array_state>(shape, label("a list of cells"))};
  array_state& array = *made.array;
  instance given{place_id::host(), memory_kind::pageable, shape.dense(shape.bounds)};
  given.memory.base = reinterpret_cast<std::byte*>(const_cast<index_t*>(made.offsets->data()));
  array.is_list = true;
  array.adopted = &array.add_copy(std::move(given));
  array.cells().uniform()->in(array.adopted).valid = true;
  lists_.emplace(rows.id(), std::move(made));
  return array;
}

void row_lists::sweep(const releaser& release_copies) {
  if (lists_.empty()) return;
  pool.collect();
  std::erase_if(lists_, [&](const auto& each) {
    array_state& array = *each.second.array;
    if (!each.second.set.expired() || !array.users_of(*array.adopted, array.shape.bounds).empty())
      return false;
    release_copies(array);
    return true;
  });
  kept_ = lists_.size();
}

void row_lists::clear(const releaser& release_copies) {
  for (const auto& [id, each] : std::exchange(lists_, {})) release_copies(*each.array);
}

}  // namespace placid::detail
