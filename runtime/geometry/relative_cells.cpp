// Checks a relative region, and grows parts by it.
#include "geometry/relative_cells.hpp"

#include <placid/error.hpp>

#include "base/text.hpp"

namespace placid::detail {

relative_cells::relative_cells(const relative_rule& rule, const region& bounds, int rank,
                               const dimension_order& order, const region& loop, int loop_rank,
                               bool are_read)
    : rule_(rule),
      named_(rule.through && are_read ? rule.through->named.get() : nullptr),
      bounds_(bounds),
      rank_(rank),
      loop_rank_(loop_rank),
      slowest_(order.front()) {
  if (rule.listed) return;
  if (is_indirect()) {
    if (loop_rank == 0)
      throw usage_error("has via() or segments(), which need the call to have a box");
    return;
  }
  if (has_more_dimensions()) {
    dimensions_ = order;
    std::sort(dimensions_.begin(), dimensions_.begin() + loop_rank);
  }
  const region_margin& grown = rule.grown;
  const int grown_rank = has_more_dimensions() ? loop_rank : rank;
  if (grown.wrapping >> grown_rank != 0)
    throw usage_error("is periodic in a dimension that it lacks");
  for (int d = 0; d < grown_rank && !is_empty(bounds); ++d) {
    if (grown.wraps_everywhere || (grown.wrapping >> d & 1U) != 0)
      wrapping_ |= 1U << dimensions_[d];
  }
  if (!is_looked_up()) {
    check_margin(loop);
  } else if (rule.function->rank < loop_rank) {
    throw usage_error(concat("has a region function that takes a box<", rule.function->rank,
                             ">, but the parts are box<", loop_rank, '>'));
  }
}

void relative_cells::check_margin(const region& loop) {
  const region_margin& grown = rule_.grown;
  if (rank_ < loop_rank_) {
    throw usage_error(concat("has rank ", rank_, ", so it has no piece or halo for a box of rank ",
                             loop_rank_, "; give it a region function"));
  }
  if (grown.rank != 0 && grown.rank != loop_rank_) {
    throw usage_error(concat(has_more_dimensions() ? "is in a loop of rank " : "has rank ",
                             loop_rank_, ", but was given ", grown.rank, " radii"));
  }
  for (int d = 0; d < loop_rank_; ++d) {
    const int own = dimensions_[d];
    if (grown.radii[d] < 0) throw usage_error(concat("has a radius of ", grown.radii[d]));
    radii_[own] = grown.radii[d];
    const bool passes_edge = loop.lo[d] < bounds_.lo[own] || loop.hi[d] > bounds_.hi[own];
    if (grown.must_fit && passes_edge && !wraps(d) && !is_empty(loop)) {
      throw usage_error(concat("has the bounds ", to_string(bounds_, rank_), ", so the box ",
                               to_string(loop, loop_rank_), " passes its edge",
                               has_more_dimensions()
                                   ? concat(" in dimension ", own,
                                            ", since a loop follows an array's slowest dimensions")
                                   : "",
                               "; if that is meant, give clipped(piece)"));
    }
  }
}

region relative_cells::piece_for(const region& part) const {
  if (!has_more_dimensions()) return part;
  region cells = bounds_;
  for (int d = 0; d < loop_rank_; ++d) cells = with_rows(cells, dimensions_[d], rows_in(part, d));
  return cells;
}

region relative_cells::hull_for(const region& part) const {
  if (is_empty(part)) return {{}, {}};
  if (is_indirect()) {
    if (named_ == nullptr || !named_->of(part).rows || is_empty(bounds_)) return {{}, {}};
    return with_rows(bounds_, slowest_, named_->of(part).rows.hull());
  }
  if (rule_.listed) {
    const region around = rule_.listed->hull_for(part);
    if (is_empty(around) || contains(bounds_, around)) return around;
    throw usage_error(concat("has the bounds ", to_string(bounds_, rank_), ", so its boxes in ",
                             to_string(around, rank_), " pass its edge"));
  }
  region cells = is_looked_up() ? rule_.function->cells_for(part) : piece_for(part);
  if (is_reversed(cells)) {
    throw usage_error(concat("has a region function that gave ", to_string(cells, rank_),
                             ", a box that ends before it begins"));
  }
  for (int d = 0; d < rank_; ++d) {
    const bool overflows = __builtin_sub_overflow(cells.lo[d], radii_[d], &cells.lo[d]) ||
                           __builtin_add_overflow(cells.hi[d], radii_[d], &cells.hi[d]);
    const index_t length = extent(bounds_, d);
    const index_t first = bounds_.lo[d];
    index_t low = 0;
    index_t high = 0;
    if (!wraps_in_array(d)) {
      cells.lo[d] = overflows ? first : std::max(cells.lo[d], first);
      cells.hi[d] = overflows ? bounds_.hi[d] : std::min(cells.hi[d], bounds_.hi[d]);
    } else if (overflows || __builtin_sub_overflow(cells.lo[d], first, &low) ||
               __builtin_sub_overflow(cells.hi[d], first, &high) || low / length <= -most_wraps ||
               high / length >= most_wraps) {
      throw usage_error(
          concat("has a periodic region that goes round it over ", most_wraps, " times"));
    }
  }
  if (is_empty(cells)) return {{}, {}};
  if (!is_countable(cells)) throw usage_error("has a periodic region too large to count");
  return cells;
}

}  // namespace placid::detail
