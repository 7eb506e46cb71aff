// What a call accesses as a whole, before it is divided among places or ranks.
#pragma once

#include <functional>
#include <optional>

#include "base/recycling_vector.hpp"
#include "geometry/relative_cells.hpp"
#include "lower/call_checks.hpp"

namespace placid::detail {

/// One access of a task or loop.
struct access_use {
  const access_data* access = nullptr;
  const combiner* finisher = nullptr;
  std::optional<relative_cells> rule{};  // for a relative region
  /// hull_for() each part, once grid_lowering has worked those out. Otherwise it is empty.
  std::vector<region> hulls{};

  [[nodiscard]] bool reads() const { return is_reading(access->mode); }
  [[nodiscard]] bool writes() const { return is_writing(access->mode); }
  [[nodiscard]] bool is_piece() const { return rule && rule->is_piece(); }
  [[nodiscard]] bool reduces() const { return finisher != nullptr && !reads(); }
  /// Whether parts may add to the same cells, so that their results must be combined.
  [[nodiscard]] bool accumulates() const { return finisher != nullptr && reads() && !is_piece(); }
  /// Whether it is an access of a loop over patches, or of a list of copies.
  [[nodiscard]] bool has_patch_boxes() const {
    return access->relative && access->relative->listed;
  }
  [[nodiscard]] bool is_via() const { return rule && rule->via() != nullptr; }
  /// For a via().
  [[nodiscard]] row_set rows_of(const region& part) const {
    return is_empty(part) ? row_set() : rule->via()->of(part).rows;
  }
  [[nodiscard]] array_handle& array() const { return *access->array; }
  /// The box around the cells that one part names.
  [[nodiscard]] region hull_for(const region& part) const {
    if (rule) return rule->hull_for(part);
    return access->whole ? array().state->shape.bounds : access->cells;
  }
};

/// One runtime lowers a split call from it, and the ranks of an mpi::runtime work out their
/// messages from it. So both refuse the same calls, in the same words.
struct whole_call {
  using part_visitor = std::function<void(const exec_place&, const region&)>;

  /// Lists the accesses, finds the range, and applies each relative region to its array.
  void check(const call_checks& checks, const call_view& call);
  /// Refuses a call in which two parts write one cell, unless all write it through one view.
  void check_writes_are_apart(const call_checks& checks, row_pool& pool,
                              const std::function<void(const part_visitor&)>& for_each_part);

  recycling_vector<access_use> uses;
  /// The box that the parts divide. Without one of its own, a call takes that of its first array
  /// with a relative region. If the rank is still 0, each place is a part.
  region range;
  int rank = 0;
};

/// Calls split(), and refuses the call with the reason for any usage_error that it throws.
template <class Split>
void splitting(const call_checks& checks, const whole_call& whole, Split split) try {
  split();
} catch (const usage_error& problem) {
  checks.refuse("cannot split " + to_string(whole.range, whole.rank) + ": " + problem.what());
}

/// The same for a use of an access's rule, which may call the user's region function.
template <class Apply>
void applying_rule(const call_checks& checks, const access_use& use, Apply apply) try {
  apply();
} catch (const usage_error& problem) {
  checks.refuse(use.array(), problem.what());
}

}  // namespace placid::detail
