// A request: one box of cells that a step uses, and the place where it needs them.
#pragma once

#include <cstddef>
#include <placid/detail/call_view.hpp>
#include <string>

#include "coherence/array_state.hpp"

namespace placid::detail {

/// An access that is not one box of the array takes several requests.
enum class request_role : std::uint8_t {
  plain,
  view,    // gives the body its view, and orders nothing
  cells,   // orders, and gives no view; these come last
  shared,  // every part of a loop writes these cells in one copy, and a join follows them all
  sums,    // as `cells`, but it uses only their memory, for what it adds to ghosts
};

/// How a relative region passes its part of the loop.
enum class reach : std::uint8_t { none, halo, faces };

/// The rows of a request's box that via() names. The request's work owns it.
struct named_cells {
  row_set rows;
  /// If the request is sparse: the stretches of its room that need pages, and the size of those.
  row_set backed{};
  std::size_t backed_bytes = 0;
  /// The array in which a checked kernel can look the rows up, if there is one.
  const array_state* list = nullptr;
};

/// One access.
struct request {
  request(array_state* of, access_mode how, const region& part, place_id at, place_id by)
      : array(of),
        mode(how),
        is_empty(detail::is_empty(part)),
        has_cells(of != nullptr && !is_empty),
        is_token(of != nullptr && of->shape.is_token()),
        place(at),
        user(by),
        cells(part),
        room(part) {}
  /// For all of an array.
  request(array_state& of, access_mode how, place_id at, place_id by)
      : array(&of),
        mode(how),
        is_empty(of.is_empty),
        has_cells(!of.is_empty),
        is_token(of.shape.is_token()),
        is_whole(true),
        place(at),
        user(by),
        bytes(of.bytes),
        cells(of.shape.bounds),
        room(cells) {}

  array_state* array;  // null for scratch
  access_mode mode;
  bool is_empty;   // then it needs no memory and orders nothing
  bool has_cells;  // of an array, so it is neither empty nor scratch
  bool is_token;
  bool is_whole = false;
  request_role role = request_role::plain;
  reach margin = reach::none;
  /// On the host: how many rows from its own an iteration may use a cell, if that is known and few.
  static constexpr std::uint8_t any_radius = 255;
  std::uint8_t radius = any_radius;
  wrap_counts
      wraps{};  // where in the copy's margin the cells are wanted, if not at their own indices
  operator_code combines{};
  bool accumulates = false;
  bool continues_access = false;  // it is a further box of the same access as the request before it
  bool is_window = false;  // its copy must be just its room, and a chain of loops evicts that
  bool is_sparse = false;  // its copy need not have memory for all of its room
  bool is_packed = false;  // its room must have no gaps in its copy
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
  const named_cells* named = nullptr;  // null if it is for all of `cells`
  instance* copy = nullptr;            // the planner's choice

  /// Calls change(cell, its rows there) for each box of the region, after cutting those that reach
  /// outside it.
  template <class Change>
  void update_cells(Change change) const {
    if (cell* all = is_whole ? array->cells().uniform() : nullptr) [[likely]]
      return change(*all, all_rows);
    update_boxes(change);
  }
  /// Out of line, so that the code for an undivided array stays in one short run.
  template <class Change>
  [[gnu::noinline, gnu::flatten]] void update_boxes(Change change) const {
    if (named != nullptr) [[unlikely]]
      return update_named(change);
    array->cells().update(cells, [change, d = array->slowest()](cell& held, const region& part) {
      change(held, row_choice{rows_in(part, d)});
    });
  }
  template <class Change>
  [[gnu::noinline]] void update_named(Change change) const {
    array->cells().update(array->uncut(cells), [&](cell& held, const region& part) {
      if (touches(part)) change(held, row_choice{rows_in(part, array->slowest()), &named->rows});
    });
  }
  /// Whether it names any of a box that meets its cells.
  [[nodiscard]] bool touches(const region& part) const {
    return named == nullptr || named->rows.meets(rows_in(part, array->slowest()));
  }
  /// Calls visit(box) for its cells, or for the boxes of the array's map in which it names some.
  template <class Visit>
  void for_each_part(Visit visit) const {
    if (named == nullptr) return visit(cells);
    array->cells().inspect(cells, [&](const cell& /*held*/, const region& part) {
      if (touches(part)) visit(part);
    });
  }
  [[nodiscard]] row_set rows() const { return named != nullptr ? named->rows : row_set(); }

  /// Calls visit(box) for the boxes that its copy needs memory for.
  template <class Visit>
  void for_each_backed(Visit visit) const {
    if (!is_sparse) return visit(room);
    for (const row_run& each : named->backed.runs()) visit(with_rows(room, array->slowest(), each));
  }
  [[nodiscard]] bool fits(const instance& in) const {
    bool has_all = true;
    for_each_backed([&](const region& each) { has_all = has_all && in.holds(each); });
    return has_all;
  }

  [[nodiscard]] std::size_t bytes_of_room() const {
    if (is_sparse) return named->backed_bytes;
    return array != nullptr ? array->shape.bytes_of(room) : bytes;
  }
  [[nodiscard]] bool has_view() const { return !is_token && !is_extra(); }
  /// Whether it comes after the requests that stand for the accesses.
  [[nodiscard]] bool is_extra() const {
    return role == request_role::cells || role == request_role::sums;
  }
  [[nodiscard]] int rank() const { return array != nullptr ? array->shape.rank : 1; }
  /// Whether it makes the task a reader or writer of its cells.
  [[nodiscard]] bool uses_cells() const {
    return has_cells && (role == request_role::plain || is_extra());
  }
  [[nodiscard]] bool reads() const { return is_reading(mode); }
  [[nodiscard]] bool fetches() const { return is_fetching(mode) && role != request_role::sums; }
  [[nodiscard]] bool writes() const { return is_writing(mode); }
  /// Whether it is of an array that the user made.
  [[nodiscard]] bool is_users() const {
    return array != nullptr && !is_token && !array->is_temporary && !array->is_list;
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

/// The caller's own use of cells that are in this copy.
inline request use_of(array_state& array, instance& copy, const region& cells, access_mode mode) {
  request made(&array, mode, cells, copy.place, place_id::host());
  made.copy = &copy;
  return made;
}

inline request use_of_adopted(array_state& array, access_mode mode) {
  return use_of(array, *array.adopted, array.shape.bounds, mode);
}

}  // namespace placid::detail
