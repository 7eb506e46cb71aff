// Allocates and frees the copies of arrays, and enters them in the accounts and the eviction index.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "coherence/memory_accounts.hpp"
#include "coherence/row_lists.hpp"
#include "residency/eviction_index.hpp"
#include "residency/transfer_planner.hpp"

namespace placid::detail {

/// The cells of a new compact copy. The two counts are as in `instance`.
struct instance_shape {
  /// For a copy of just these cells.
  static instance_shape exact(const region& cells) { return {cells, volume(cells), 0}; }

  region box;
  index_t used_cells;
  int growths;
  region allocated = box;  // the box with its slack, if it has any
};

/// It decides nothing, and never evicts. The methods that take memory throw as place_memory does,
/// and no value is lost if they do.
class instance_store {
public:
  instance_store(const topology& where, task_graph& tasks, executor& runner, row_lists& listed,
                 std::span<const place_allocator> allocators)
      : machine(where),
        graph(tasks),
        lists(listed),
        transfers(where, tasks, runner,
                  [this](const row_set& rows, place_id at, place_id user) {
                    return place_list(rows, at, user);
                  }),
        accounts(where, tasks, runner.devices(), allocators) {}

  /// Whether code at `user` can address a copy at a place that lowering allowed.
  [[nodiscard]] bool can_use(const instance& copy, place_id user) const;
  /// Opens the device that the request's memory needs, if any, and returns that memory.
  place_memory& open(const request& wanted);

  /// A compact copy of `cells` that no array lists yet.
  instance allocate(const request& wanted, place_memory& memory, const layout& cells);
  instance& make_compact(const request& wanted, place_memory& memory, const instance_shape& shape);
  /// Puts pages of `memory` behind some bytes of a paged copy.
  void back(array_state& array, instance& copy, place_memory& memory, byte_range wanted);

  /// Frees a copy, once its users have finished.
  /// If it `joins_users`, one signal stands for them all. The next owner of the block notes its
  /// users in every box of its cells, and a window has hundreds of both.
  void release(array_state& array, instance& copy, bool joins_users = false);
  /// The same, after transferring its valid cells to `successor`.
  void replace(array_state& array, instance& copy, instance& successor, int priority);
  /// The same for all of an array's copies, which leaves it without values.
  void release_all(array_state& array);
  /// Frees one mapping, whose cells become stale.
  void release_mapping(evictable& gone);
  /// Frees mappings or managed visits behind `users`, and leaves the cells as they are.
  void retire_parts(instance& copy, const std::vector<evictable*>& parts,
                    std::vector<op_ref>& users);

  /// Frees the lists of the sets that are no longer in use.
  void sweep_lists() {
    lists.sweep([this](array_state& list) { release_all(list); });
  }

  /// A copy is about to be made, so that earlier bindings may no longer be the best.
  void note_addition(array_state& array) { count(additions_, array); }
  [[nodiscard]] std::uint64_t additions() const { return additions_; }
  /// Goes up whenever an earlier binding may be gone.
  [[nodiscard]] std::uint64_t removals() const { return removals_; }
  /// Goes up with both of those, but not for temporaries.
  [[nodiscard]] std::uint64_t layout_version() const { return layout_version_; }

  const topology& machine;
  task_graph& graph;
  row_lists& lists;
  eviction_index index;
  transfer_planner transfers;
  memory_accounts accounts;
  /// Frees what is kept only for speed. It is called before anything is evicted.
  std::function<void()> release_spares = [] {};

private:
  list_in_use place_list(const row_set& rows, place_id at, place_id user);
  void count(std::uint64_t& counter, array_state& array) {
    ++counter;
    ++array.layout_version;
    layout_version_ += array.is_temporary ? 0 : 1;
  }

  std::uint64_t additions_ = 0;
  std::uint64_t removals_ = 0;
  std::uint64_t layout_version_ = 0;
};

/// Whether memory may be added to a copy. What a guarded one gained could not be evicted, and
/// lowering has not counted it.
inline bool may_grow(const instance& copy, const place_memory& memory) {
  return copy.guards == 0 || memory.budget() == no_budget;
}

}  // namespace placid::detail
