// Makes the accounts, and finds the one for a place.
#include "coherence/memory_accounts.hpp"

#include <algorithm>

namespace placid::detail {

memory_accounts::memory_accounts(const topology& machine, task_graph& graph, device_set& devices,
                                 std::span<const place_allocator> allocators)
    : machine_(machine), graph_(graph), devices_(devices) {
  for (std::size_t i = 0; i < machine.place_count(); ++i) {
    const place_id place = place_id::at_index(i);
    all_.emplace_back(machine, graph, i, place, machine.kind_of(place));
  }
  all_.emplace_back(machine, graph, all_.size(), place_id::host(), memory_kind::pageable)
      .count_with(all_[place_id::host().index()]);
  for (const place_allocator& each : allocators) all_[to_index(each.place)].use(each);
}

place_memory& memory_accounts::at(place_id place, const data_place* extension) {
  if (extension == nullptr) return all_[place.index()];
  const auto found = std::ranges::find(all_, *extension, &place_memory::extension);
  if (found != all_.end()) return *found;
  return all_.emplace_back(machine_, graph_, all_.size(), place, machine_.kind_of(place),
                           *extension);
}

place_memory& memory_accounts::open(place_id place, const data_place* extension) {
  devices_.open(machine_.kind_of(place) == memory_kind::managed ? place_id::device(0) : place);
  return at(place, extension);
}

bool memory_accounts::reclaim() {
  bool owes = false;
  for (place_memory& each : all_) {
    each.reclaim();
    owes |= each.owes_memory();
  }
  return owes;
}

void memory_accounts::trim(bool may_block) {
  graph_.poll_lanes();
  for (place_memory& each : all_) each.trim(may_block);
}

}  // namespace placid::detail
