// The cells that a relative region names, for one part of a loop.
#pragma once

#include <array>
#include <cstdint>
#include <placid/relative_region.hpp>

#include "base/arithmetic.hpp"
#include "geometry/listed_boxes.hpp"
#include "geometry/named_rows.hpp"

namespace placid::detail {

/// For each dimension, how many of an array's extents a periodic region adds to a cell's index.
using wrap_counts = std::array<std::int8_t, max_rank>;
inline constexpr index_t most_wraps = 100;

inline region shifted(region cells, const wrap_counts& wraps, const region& bounds, int sign = 1) {
  for (int d = 0; d < max_rank; ++d) {
    const index_t distance = sign * extent(bounds, d) * wraps[d];
    cells.lo[d] += distance;
    cells.hi[d] += distance;
  }
  return cells;
}

/// Cuts a box that may pass an array's edges, and calls visit(cells of the array, wraps) for each
/// piece. It is not empty, and is within most_wraps.
template <class Visitor>
void for_each_wrap(const region& unwrapped, const region& bounds, Visitor visit) {
  if (contains(bounds, unwrapped)) return visit(unwrapped, wrap_counts{});
  region copies;
  for (int d = 0; d < max_rank; ++d) {
    copies.lo[d] = divide_down(unwrapped.lo[d] - bounds.lo[d], extent(bounds, d));
    copies.hi[d] = divide_down(unwrapped.hi[d] - 1 - bounds.lo[d], extent(bounds, d)) + 1;
  }
  for_each_cell(copies, [&](const indices& copy) {
    wrap_counts wraps{};
    for (int d = 0; d < max_rank; ++d) wraps[d] = static_cast<std::int8_t>(copy[d]);
    visit(intersection(shifted(unwrapped, wraps, bounds, -1), bounds), wraps);
  });
}

class relative_cells {
public:
  /// Throws usage_error, with a reason that can follow the access's name. Unless the indices
  /// `are_read`, via() and segments() name no cells.
  relative_cells(const relative_rule& rule, const region& bounds, int rank,
                 const dimension_order& order, const region& loop, int loop_rank, bool are_read);

  /// Whether each part's cells must be looked up, and do not follow from its shape.
  [[nodiscard]] bool is_looked_up() const { return !rule_.is_margin(); }
  [[nodiscard]] bool is_indirect() const { return rule_.through != nullptr; }
  /// Null unless it is a via() whose indices have been read.
  [[nodiscard]] const named_rows* via() const {
    return named_ != nullptr && rule_.through->type != indirection::kind::segments ? named_
                                                                                   : nullptr;
  }
  /// Whether the array has dimensions that the loop lacks, and that each part takes whole.
  [[nodiscard]] bool has_more_dimensions() const { return !is_looked_up() && loop_rank_ < rank_; }
  // These four take a dimension of the loop.
  [[nodiscard]] int array_dimension(int d) const { return dimensions_[d]; }
  [[nodiscard]] index_t radius(int d) const { return radii_[dimensions_[d]]; }
  [[nodiscard]] bool wraps(int d) const { return wraps_in_array(dimensions_[d]); }
  /// Whether both edges of the array cut a part's halo short. The region then has the far side too,
  /// so its body may wrap its indices round by hand.
  [[nodiscard]] bool is_clipped_twice(const region& part, int d) const {
    const int own = dimensions_[d];
    return radius(d) > 0 && !wraps(d) && part.lo[d] - bounds_.lo[own] < radius(d) &&
           bounds_.hi[own] - part.hi[d] < radius(d);
  }
  [[nodiscard]] bool is_periodic() const { return wrapping_ != 0; }
  [[nodiscard]] bool is_piece() const {
    return !is_looked_up() && radii_ == indices{} && !is_periodic();
  }
  /// A part as a box of the array's rank, which may pass its edges.
  [[nodiscard]] region piece_for(const region& part) const;

  /// The smallest box around a part's cells. It passes the array's edge where they are periodic.
  /// Throws as the constructor does.
  [[nodiscard]] region hull_for(const region& part) const;

  /// Calls visit(box) for disjoint boxes that make up a part's cells. `hull` is hull_for(part).
  template <class Visitor>
  void for_each_box(const region& part, const region& hull, Visitor visit) const {
    if (is_box()) return visit(hull);
    if (rule_.listed) return rule_.listed->for_each_box(part, visit);
    const auto offer = [&](const region& cells) {
      if (overlap(cells, hull)) visit(intersection(cells, hull));
    };
    offer(part);
    for (int d = 0; d < max_rank; ++d) {
      region face = part;
      face.lo[d] = hull.lo[d];
      face.hi[d] = part.lo[d];
      offer(face);
      face.lo[d] = part.hi[d];
      face.hi[d] = hull.hi[d];
      offer(face);
    }
  }

  /// The same, but calls visit(cells of the array, wraps). `hull` may be empty.
  template <class Visitor>
  void for_each_box_in_array(const region& part, const region& hull, Visitor visit) const {
    if (is_empty(hull)) return;
    for_each_box(part, hull, [&](const region& box) { for_each_wrap(box, bounds_, visit); });
  }

  [[nodiscard]] bool is_box() const {
    if (rule_.listed) return rule_.listed->is_one_box();
    return rule_.grown.has_corners || has_more_dimensions() ||
           std::ranges::count(radii_, 0) >= max_rank - 1;
  }

private:
  [[nodiscard]] bool wraps_in_array(int d) const { return (wrapping_ >> d & 1U) != 0; }
  void check_margin(const region& loop);

  const relative_rule& rule_;
  const named_rows* named_;
  region bounds_;
  int rank_;
  int loop_rank_;
  int slowest_;
  dimension_order dimensions_{0, 1, 2, 3};  // of the array, for each of the loop's
  indices radii_{};
  unsigned wrapping_ = 0;
};

}  // namespace placid::detail
