// Finds, or makes, the copy in which an access will see its cells.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "coherence/place_memory.hpp"
#include "plan/mover.hpp"
#include "plan/request.hpp"
#include "plan/residency.hpp"

namespace placid::detail {

/// An access binds to the largest copy that holds it, and a new copy absorbs those that it holds.
/// Otherwise write(piece) and read(halo) would take turns between two copies, and move the whole
/// piece on every step.
///
/// It never evicts. What makes a copy throws as place_memory does, and then loses nothing.
class binder {
public:
  binder(const topology& machine, task_graph& graph, device_set& devices, mover& copies,
         residency& books);

  /// A copy that holds the request's room and that its user can address, or null. An exact one has
  /// no more memory than that room needs.
  [[nodiscard]] instance* find(const request& wanted, bool is_exact) const;
  /// Makes such a copy, which may remove others: see changes().
  instance& make_room(const request& wanted, bool is_exact, int priority);
  static instance& ghost_of(array_state& array, instance& copy, const wrap_counts& wraps);
  /// A copy of `cells` at the host, outside the account that they are `leaving`.
  instance& bind_at_host(array_state& array, const region& cells, int priority,
                         std::optional<std::size_t> leaving = {});

  static bool has_pages(array_state& array, const place_memory& memory);

  /// Whether code at `user` can address a copy at a place that admission allowed.
  [[nodiscard]] bool can_use(const instance& copy, place_id user) const;

  /// Goes up whenever earlier bindings may have become wrong.
  [[nodiscard]] std::uint64_t changes() const { return changes_; }
  /// Goes up whenever one of them may be gone.
  [[nodiscard]] std::uint64_t removals() const { return removals_; }

  /// Goes up with both of those, but not for temporaries.
  [[nodiscard]] std::uint64_t upheavals() const { return upheavals_; }

  /// Frees a copy, once its users have finished.
  void release(array_state& array, instance& copy);
  /// The same for one mapping, whose cells become stale.
  void release_mapping(holding& gone);
  /// Opens the device that the request's memory needs, if any, and returns that memory.
  place_memory& open(const request& wanted);
  /// A place's own memory, or else that of an extension beside it.
  place_memory& memory_at(place_id place, const data_place* extension);
  /// A compact copy of `cells` that no array lists yet.
  instance allocate(const request& wanted, place_memory& memory, const layout& cells);
  std::deque<place_memory>& memories() { return memories_; }
  [[nodiscard]] const std::deque<place_memory>& memories() const { return memories_; }
  /// The host's memory past its pinned budget. It follows the accounts of the places.
  [[nodiscard]] std::size_t pageable_account() const { return machine_.place_count(); }

  /// resizing.cpp: passes every copy on to the array's next shape.
  void resize(array_state& from, array_state& to);

private:
  struct growth {
    region box;
    index_t used_cells;
    int growths;
    region roomy = box;  // with slack, for a compact copy
  };

  static bool is_better(const instance& copy, const instance& other);
  static bool may_grow(const instance& copy, const place_memory& memory);

  void count(std::uint64_t& counter, const array_state& array) {
    ++counter;
    upheavals_ += array.is_temporary ? 0 : 1;
  }
  place_memory& open(place_id place);
  instance& make_in(place_memory& memory, const request& wanted, bool is_exact, int priority);
  instance* make_paged(const request& wanted, place_memory& memory, const region& grown,
                       bool is_tight);
  void back(array_state& array, instance& copy, place_memory& memory, byte_range wanted);
  instance& make_compact(const request& wanted, place_memory& memory, const growth& plan);
  void absorb_into(array_state& array, instance& copy, const region& around, int priority);
  void absorb_paged(array_state& array, instance& copy, int priority);
  void retire_parts(instance& copy, const std::vector<holding*>& parts, std::vector<op_ref>& users);

  // growth.cpp
  static growth plan_growth(const request& wanted, const place_memory& memory, bool is_tight);

  // composites.cpp
  instance& make_composite(const request& wanted, int priority);
  void back_composite(array_state& array, instance& copy, const region& cells);

  // resizing.cpp
  instance* extend(const request& wanted, place_memory& memory);
  void cut(array_state& array, instance& copy, index_t end);
  void pass_on(const array_state& from, array_state& to, instance& copy);
  void replace_if_oversized(array_state& array, instance& copy);

  task_graph& graph_;
  const topology& machine_;
  device_set& devices_;
  mover& mover_;
  residency& residency_;
  std::deque<place_memory> memories_;  // by account
  std::uint64_t changes_ = 0;
  std::uint64_t removals_ = 0;
  std::uint64_t upheavals_ = 0;
};

}  // namespace placid::detail
