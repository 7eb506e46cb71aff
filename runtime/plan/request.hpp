// An admitted task: every place resolved and every check passed.
#pragma once

#include <cstddef>
#include <placid/access.hpp>
#include <string_view>
#include <vector>

#include "base/section.hpp"
#include "coherence/array_state.hpp"

namespace placid::detail {

/// An access that is not one box of the array takes several requests.
enum class request_role : std::uint8_t {
  plain,
  view,    // gives the body its view, and orders nothing
  cells,   // orders, and gives no view; these come last
  shared,  // every part of a loop writes these cells in one copy, and a join follows them all
};

/// How a relative region passes its part of the loop.
enum class reach : std::uint8_t { none, halo, faces };

enum class copy_reason : std::uint8_t {
  needed,  // by a task; an observer can tell the next four apart
  first_use,
  halo,
  stale,   // the place had the cells, but they were written elsewhere
  reload,  // the place had these very values, and lost them
  kept,    // by a write(), in case its body skips them
  eviction,
  prefetch,
  migration,
  acquire,
  write_back,     // to adopted memory
  wait,           // the same for wait(), and from there again afterwards
  rearrangement,  // into another copy at the same place, or a composite's
  managed_move,
};

/// One access.
struct request {
  request(array_state* of, access_mode how, const region& part, place_id at, place_id by)
      : array(of),
        mode(how),
        is_empty(detail::is_empty(part)),
        place(at),
        user(by),
        cells(part),
        room(part) {}
  /// For all of an array.
  request(array_state& of, access_mode how, place_id at, place_id by)
      : array(&of),
        mode(how),
        is_empty(of.is_empty),
        is_whole(true),
        place(at),
        user(by),
        bytes(of.bytes),
        cells(of.shape.bounds),
        room(cells) {}

  array_state* array;  // null for scratch
  access_mode mode;
  bool is_empty;  // then it needs no memory and orders nothing
  bool is_whole = false;
  request_role role = request_role::plain;
  reach margin = reach::none;
  wrap_counts
      wraps{};  // where in the copy's margin the cells are wanted, if not at their own indices
  operator_code combines{};
  bool accumulates = false;
  place_id place;
  /// What must be able to address the copy.
  place_id user;
  /// The composite or extension that the copy must be in; null for the place's own memory.
  const data_place* space = nullptr;
  page_owners* owners = nullptr;  // of that composite
  std::size_t bytes = 0;
  region cells;
  /// The copy must hold these, so that overlapping accesses of one task see the same memory.
  region room;
  instance* copy = nullptr;  // the planner's choice

  /// Calls change(cell) for each box of the region, after cutting those that reach outside it.
  template <class Change>
  void update_cells(Change change) const {
    if (cell* all = is_whole ? array->cells.uniform() : nullptr) return change(*all);
    array->cells.update(cells, [&](cell& held, const region& /*part*/) { change(held); });
  }

  [[nodiscard]] std::size_t bytes_of_room() const {
    return array != nullptr ? array->shape.bytes_of(room) : bytes;
  }
  [[nodiscard]] bool is_token() const { return array != nullptr && array->shape.is_token(); }
  [[nodiscard]] bool has_view() const { return !is_token() && role != request_role::cells; }
  [[nodiscard]] int rank() const { return array != nullptr ? array->shape.rank : 1; }
  [[nodiscard]] bool has_cells() const { return array != nullptr && !is_empty; }
  /// Whether it makes the task a reader or writer of its cells.
  [[nodiscard]] bool uses_cells() const {
    return has_cells() && (role == request_role::plain || role == request_role::cells);
  }
  [[nodiscard]] bool reads() const { return is_reading(mode); }
  [[nodiscard]] bool fetches() const { return is_fetching(mode); }
  [[nodiscard]] bool writes() const { return is_writing(mode); }
  /// Whether it is of an array that the user made.
  [[nodiscard]] bool is_users() const {
    return array != nullptr && !is_token() && !array->is_temporary;
  }
  [[nodiscard]] bool is_beside(const request& other) const {
    return place == other.place &&
           (space == nullptr || other.space == nullptr ? space == other.space
                                                       : *space == *other.space);
  }
  [[nodiscard]] std::string place_name() const {
    return space != nullptr ? space->to_string() : place.name();
  }
};

struct admitted_task {
  place_id processor = place_id::host();
  /// The place that it runs at, if that is an extension's.
  const exec_place* extended = nullptr;
  int priority = 0;
  std::string_view name{};
  index_t iterations = 1;
  bool waits_for_memory = false;  // the planner had to make a copy for it, or to fetch
  bool is_combining = false;      // the results of a loop's parts
  copy_reason fetches_for = copy_reason::needed;
  section::pointer within{};        // only if the runtime is observed
  region piece{};                   // of a loop, if a request has a margin
  std::vector<request> requests{};  // one for each access, in order
};

}  // namespace placid::detail
