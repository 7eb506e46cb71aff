// The accounts of all the memory that a runtime allocates.
#pragma once

#include <deque>
#include <span>

#include "coherence/place_memory.hpp"

namespace placid::detail {

/// Accounts are numbered: first one for each place, then the host's pageable memory, which takes
/// what its pinned budget has no room for, and then one for each extension that has been used.
class memory_accounts {
public:
  memory_accounts(const topology& machine, task_graph& graph, device_set& devices,
                  std::span<const place_allocator> allocators);

  place_memory& operator[](std::size_t account) { return all_[account]; }
  auto begin() { return all_.begin(); }
  auto end() { return all_.end(); }
  place_memory& pageable() { return all_[machine_.place_count()]; }
  /// A place's own memory, or else that of an extension beside it.
  place_memory& at(place_id place, const data_place* extension);
  /// As at(), after opening the device that the memory needs. Throws device_error.
  place_memory& open(place_id place, const data_place* extension = nullptr);

  /// Takes back freed memory whose users have finished. Returns whether some is still owed to the
  /// driver.
  bool reclaim();
  /// As place_memory::trim.
  void trim(bool may_block);

private:
  const topology& machine_;
  task_graph& graph_;
  device_set& devices_;
  std::deque<place_memory> all_;
};

}  // namespace placid::detail
