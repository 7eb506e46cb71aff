// One array: its shape, its copies, and the state of every cell.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "base/label.hpp"
#include "coherence/cell.hpp"
#include "coherence/change_cycle.hpp"
#include "coherence/instance.hpp"
#include "geometry/box_map.hpp"

namespace placid::detail {

struct array_shape {
  region bounds;
  dimension_order order;
  int rank;
  std::size_t element_bytes;  // none for a token

  friend bool operator==(const array_shape&, const array_shape&) = default;

  [[nodiscard]] bool is_token() const { return element_bytes == 0; }
  [[nodiscard]] std::size_t bytes_of(const region& cells) const {
    return static_cast<std::size_t>(volume(cells)) * element_bytes;
  }
  [[nodiscard]] layout dense(const region& cells) const {
    return dense_layout_of(cells, order, element_bytes);
  }
};

class array_history;

/// A token is one cell in one copy that has no memory, and that serves every place.
struct array_state {
  array_state(const array_shape& form, const label& text)
      : shape(form),
        bytes(form.bytes_of(form.bounds)),
        is_empty(detail::is_empty(form.bounds)),
        name(text),
        cells_(form.bounds, form.rank, form.order) {}

  /// The state of every cell. Asking for it ends the array's cycle of cached steps.
  box_map<cell>& cells() {
    if (!cycle_.empty()) [[unlikely]]
      cycle_.end(cells_);
    return cells_;
  }
  /// For the cache of steps, which keeps that cycle going.
  box_map<cell>& cells_in_cycle() { return cycle_.settle(cells_); }
  change_cycle& cycle() { return cycle_; }
  /// The cells without the changes of cached steps that have yet to be applied. It is good only for
  /// a guess.
  [[nodiscard]] const box_map<cell>& cells_before_cycle() const { return cells_; }

  /// The box to update for some scattered rows of `around`. It makes no cut along the rows, or
  /// indices that keep changing would make ever more boxes.
  region uncut(const region& around) { return cells().enclosing(around, slowest()); }

  /// Enters a copy in every cell of its box, as stale.
  instance& add_copy(instance made);
  /// Takes a copy out again, and appends its unfinished users.
  instance remove_copy(instance& copy, std::vector<op_ref>& users);

  /// Enters a copy in cells that its box has come to cover.
  void enter(instance& copy, const region& added);
  /// Takes a copy out of some cells, and appends their unfinished users.
  void leave(const instance& copy, const region& cut, std::vector<op_ref>& users);

  /// The unfinished users of a copy, among some cells that may be empty or pass its box.
  std::vector<op_ref> users_of(const instance& copy, const region& within);

  /// Identifies the array in the patterns of operations.
  [[nodiscard]] std::uint64_t pattern() const {
    return is_temporary ? 0 : reinterpret_cast<std::uintptr_t>(this);
  }
  [[nodiscard]] int slowest() const { return shape.order.front(); }
  /// Whether it was adopted from memory that a CUDA graph can copy to and from.
  [[nodiscard]] bool has_home() const {
    return adopted != nullptr && adopted->kind != memory_kind::pageable;
  }
  /// A copy's box, without its margin.
  [[nodiscard]] region cells_in(const instance& copy) const {
    return intersection(copy.memory.box, shape.bounds);
  }

  const array_shape shape;
  const std::size_t bytes;
  const bool is_empty;
  label name;

  std::vector<std::unique_ptr<instance>> copies;
  instance* adopted = nullptr;
  /// Goes up whenever it gains or loses a copy, or a copy gains or loses memory.
  std::uint64_t layout_version = 0;
  filling_set fillings;
  bool has_grown = false;

  bool is_plain = false;      // see logical_data::in_plain_memory
  bool is_list = false;       // see row_lists
  bool is_temporary = false;  // it lasts for one call
  /// The composite place that it was last lowered for, and the owners of its pages there.
  data_place composite;
  std::shared_ptr<page_owners> composite_owners;
  /// When evicted memory was last used, by its account and its first cell.
  std::map<std::pair<std::size_t, indices>, std::uint64_t> evicted;
  /// By account, once it has many copies: how many more may be made there before they are thinned.
  std::vector<std::size_t> until_thinning;
  /// What an observer has recorded about the array. It ends with the array.
  std::shared_ptr<array_history> history;

private:
  change_cycle cycle_;
  box_map<cell> cells_;
};

/// The compact copies in an account that meet `cells` and that no guard holds.
std::vector<instance*> movable_copies(array_state& array, const region& cells, std::size_t account);

bool has_valid_cells(array_state& array, const instance& copy);

/// Sorts them, and drops those that are repeated or finished.
void tidy_users(std::vector<op_ref>& users);

/// Such as `"u" [0,64)x[63,65)`.
std::string name_cells(const array_state& array, const region& cells);

}  // namespace placid::detail
