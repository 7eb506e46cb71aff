// The checks of a call against the state of its arrays, and the words that they refuse it in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arrays/array_handle.hpp"
#include "residency/request.hpp"

namespace placid::detail {

/// Says what a call is being checked for, if not for running it here and now. As separate
/// bytes, its flags would be stored one by one and loaded in pairs, which stalls a task by 4%.
struct check_mode {
  /// Leaves out the checks that depend on when it runs: what has been written, and which guards
  /// exist. It is being recorded, or it passed them before it was held in a chain.
  bool is_timeless : 1 = false;
  /// Every rank must reach the same verdict, so any rank's writes count, and no rank's memory does.
  bool is_for_all_ranks : 1 = false;
  /// It is for a caller's captured graph, and may share data with other such graphs.
  bool is_for_capture : 1 = false;
  /// It is for a graph that runs without the planner, so all of its work must be in operations.
  bool is_for_graph : 1 = false;
  /// All earlier calls have been planned, so the arrays' cells are as this call will find them.
  bool is_planned_next : 1 = false;
  /// It is only being tried, so it is not known what its via() and segments() name.
  bool has_unread_indices : 1 = false;
};

/// Each check throws usage_error. None changes an array: commit() does, once all have passed.
class call_checks {
public:
  call_checks(const engine& owner, const executor& runner, adoptions& adopted)
      : owner_(owner), runner_(runner), adoptions_(adopted) {}

  /// `own` is the guard that this same call is making, if any.
  void begin(const char* noun, std::string_view name, check_mode mode, const guard_state* own) {
    noun_ = noun;
    name_ = name;
    mode_ = mode;
    own_guard_ = own;
    processor_.reset();
    first_writes_.clear();
    adopted_.clear();
    discarded_ = nullptr;
  }
  [[nodiscard]] const check_mode& mode() const { return mode_; }
  /// Messages name the processor, while there is one.
  void set_processor(std::optional<place_id> processor) { processor_ = processor; }

  /// Such as `loop "smooth" on dev0`.
  [[nodiscard]] std::string subject() const;
  [[noreturn, gnu::cold]] void refuse(const std::string& what) const;
  /// For a reason that follows from one of its arrays.
  [[noreturn, gnu::cold]] void refuse(const array_handle& array, const std::string& which) const;

  [[nodiscard]] bool owns(const array_handle* array) const {
    return array != nullptr && array->owner.get() == &owner_;
  }
  void check_handle(const array_handle* array) const {
    if (!owns(array)) [[unlikely]]
      refuse(array == nullptr ? "was given an empty handle" : "was given another runtime's data");
  }
  /// That the cells are in bounds, that the array is attached, and that no other adoption of its
  /// memory is in the way.
  [[gnu::always_inline]] void check_request(request& made, array_handle& array, bool is_relative) {
    if (!made.is_whole) check_box(made, is_relative);
    if (array.detached) refuse_detached(made);
    if (array.needs_notice(made.writes()) && !made.is_empty) [[unlikely]]
      note_adopted(made, *array.memory);
  }
  /// That what it reads has been written, and that no guard conflicts with it.
  void check_cells(const request& made, array_handle& array) {
    if (made.is_empty || mode_.is_timeless) return;
    if (array.changes.is_on && made.writes() && (mode_.is_for_all_ranks || !array.spread))
        [[unlikely]]
      array.changes.note_change();
    if (mode_.is_for_all_ranks || !array.written.is_full()) [[unlikely]]
      check_written(made, array);
    if (!array.guards.empty()) [[unlikely]]
      check_guards(made, array);
  }
  void check_same_shape(const request& from, const request& to) const;
  /// For a call that changes a whole array.
  void check_change(const array_handle* array) const;
  /// For a write whose cells are not known yet, so that later reads are not refused.
  void assume_written(array_handle& array) {
    if (!mode_.is_timeless && !array.state->is_empty)
      first_writes_.emplace_back(&array, array.state->shape.bounds);
  }
  void note_discard(array_handle& array) { discarded_ = &array; }

  /// Records what the call writes and which adopted memory it borrows.
  void commit() {
    for (const auto& [array, cells] : first_writes_) array->written.add(cells);
    if (!adopted_.empty()) [[unlikely]]
      lend_adopted();
    if (discarded_ != nullptr) [[unlikely]]
      discarded_->forget_writes();
  }
  /// In place of the checks, for a call from outside a body that has passed them before. None of
  /// its adopted memory overlaps any other.
  void lend_again(const call_view& call) {
    call.for_each_access([this](const access_data& each) {
      const bool writes = is_writing(each.mode);
      if (each.array->needs_notice(writes)) adoptions_.lend(*each.array->memory, writes, false);
    });
  }

private:
  // Out of line, so that a plain access pays nothing for them.
  [[gnu::noinline]] void check_box(request& made, bool is_relative) const;
  [[noreturn, gnu::noinline]] void refuse_detached(const request& made) const;
  [[gnu::noinline]] void note_adopted(const request& made, adoption& own);
  [[gnu::noinline]] void lend_adopted();
  [[gnu::noinline]] void check_written(const request& made, array_handle& array);
  [[gnu::noinline]] void check_guards(const request& made, const array_handle& array) const;

  const engine& owner_;
  const executor& runner_;
  adoptions& adoptions_;

  // Of the call at hand.
  const char* noun_ = "";
  std::string_view name_;
  check_mode mode_;
  std::optional<place_id> processor_;
  const guard_state* own_guard_ = nullptr;
  /// What it writes of arrays that have unwritten cells.
  std::vector<std::pair<array_handle*, region>> first_writes_;
  /// The adopted memory that it names, and whether it writes each.
  std::vector<std::pair<adoption*, bool>> adopted_;
  array_handle* discarded_ = nullptr;
};

}  // namespace placid::detail
