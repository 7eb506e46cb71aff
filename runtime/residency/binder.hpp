// Finds, or makes, the copy in which an access will see its cells.
#pragma once

#include "residency/instance_store.hpp"

namespace placid::detail {

/// An access binds to the largest copy that holds it, and a new copy absorbs those that it holds.
/// Otherwise write(piece) and read(halo) would take turns between two copies, and move the whole
/// piece on every step.
///
/// It never evicts. The methods that make a copy throw as place_memory does, and no value is lost
/// if they do.
class binder {
public:
  explicit binder(instance_store& store) : store_(store) {}

  /// A copy that holds the request's room and that its user can address, or null. An exact one has
  /// no more memory than that room needs.
  [[nodiscard]] instance* find(const request& wanted, bool is_exact) const;
  /// Makes such a copy, which may remove others.
  instance& make(const request& wanted, bool is_exact, int priority);
  /// Makes `cells`, or just `rows` of them, valid at the host, outside the account that they are
  /// `leaving`.
  void fetch_to_host(array_state& array, const region& cells, const row_set& rows, int priority,
                     transfer_cause cause, std::optional<std::size_t> leaving = {});
  /// Makes `cells` valid in a copy, by way of the host where two devices have no link.
  void fetch(array_state& array, instance& copy, const region& cells, int priority,
             transfer_cause cause) {
    fetch(array, std::array{wanted_cells{&copy, cells}}, priority, cause);
  }
  /// The same for disjoint boxes of one copy and its ghosts.
  void fetch(array_state& array, std::span<const wanted_cells> wanted, int priority,
             transfer_cause cause);

private:
  instance& bind_at_host(array_state& array, const region& cells, int priority,
                         std::optional<std::size_t> leaving);
  instance& make_in(place_memory& memory, const request& wanted, bool is_exact, int priority);
  [[nodiscard]] bool may_page(const array_state& array, const place_memory& memory) const;
  instance& add_paged(array_state& array, const place_memory& memory);
  instance* make_sparse(const request& wanted, place_memory& memory);
  instance* make_paged(const request& wanted, place_memory& memory, const region& grown,
                       bool is_tight);
  void absorb_into(array_state& array, instance& copy, const region& around, int priority);
  void absorb_paged(array_state& array, instance& copy, int priority);

  instance_store& store_;
};

/// The part of a copy's margin that stands for cells on the far side of the array.
instance& ghost_of(array_state& array, instance& copy, const wrap_counts& wraps);
/// The array's paged copy in an account, or null.
instance* paged_copy(array_state& array, std::size_t account);
/// Whether an access that both copies hold should bind to the first.
bool is_better(const instance& copy, const instance& other);

// The binder's choices for special cases, each in a file of its own.

/// instance_growth.cpp: how far a new compact copy grows, to take in those that it meets.
instance_shape choose_shape(const request& wanted, const place_memory& memory, bool is_tight);
/// `box`, longer by 1/`share` of its length on each side, or only where it has outgrown `before`.
region with_slack(const region& box, index_t share, const region& bounds,
                  const region* before = nullptr);
/// fragments.cpp: before a new copy is made, keeps an array from having ever more small ones in
/// an account. Returns a shape that takes them all in, if that is worth its memory.
std::optional<instance_shape> thin_fragments(instance_store& store, const request& wanted,
                                             place_memory& memory);
/// side_copies.cpp: for an acquire or a message, `best`, unless its new values would have to wait
/// there for a task that reads the old ones.
instance& avoid_old_readers(instance_store& store, const request& wanted, instance& best,
                            bool is_message);
/// packed_copies.cpp: whether a request's room has no gaps in a copy, and a new one in which it has
/// none. `holder` has that room too.
bool is_packed_in(const request& wanted, const instance& copy);
instance& make_packed(instance_store& store, const request& wanted, instance& holder, int priority);
/// composites.cpp: the copy whose pages belong to several places.
instance& make_composite(instance_store& store, const request& wanted, int priority);
/// resizing.cpp: lengthens a copy of all that the array once was, if the request goes on from it.
instance* extend_copy(instance_store& store, const request& wanted, place_memory& memory);
/// resizing.cpp: passes every copy on to the array's next shape.
void resize_copies(instance_store& store, array_state& from, array_state& to);

}  // namespace placid::detail
