// Checks a relative region, and grows parts by it.
#include "geometry/relative_cells.hpp"

#include <placid/error.hpp>

#include "base/text.hpp"

namespace placid::detail {

relative_cells::relative_cells(const relative_rule& rule, const region& bounds, int rank,
                               const region& loop, int loop_rank)
    : rule_(rule), bounds_(bounds), rank_(rank) {
  const region_margin& grown = rule.grown;
  if (grown.wrapping >> rank != 0) throw usage_error("is periodic in a dimension that it lacks");
  if (!is_empty(bounds)) wrapping_ = grown.wraps_everywhere ? (1U << rank) - 1 : grown.wrapping;
  if (is_function()) {
    if (rule.function->rank >= loop_rank) return;
    throw usage_error(concat("has a region function that takes a box<", rule.function->rank,
                             ">, but the parts are box<", loop_rank, '>'));
  }
  if (rank != loop_rank) {
    throw usage_error(concat("has rank ", rank, ", so it has no piece or halo for a box of rank ",
                             loop_rank, "; give it a region function"));
  }
  if (grown.rank != 0 && grown.rank != rank)
    throw usage_error(concat("has rank ", rank, ", but was given ", grown.rank, " radii"));
  for (int d = 0; d < rank; ++d) {
    if (grown.radii[d] < 0) throw usage_error(concat("has a radius of ", grown.radii[d]));
    radii_[d] = grown.radii[d];
    const bool passes_edge = loop.lo[d] < bounds.lo[d] || loop.hi[d] > bounds.hi[d];
    if (grown.must_fit && passes_edge && !wraps(d) && !is_empty(loop)) {
      throw usage_error(concat("has the bounds ", to_string(bounds, rank), ", so the box ",
                               to_string(loop, rank), " passes its edge; if that is meant, give ",
                               "clipped(piece)"));
    }
  }
}

region relative_cells::hull_for(const region& part) const {
  if (is_empty(part)) return {{}, {}};
  region cells = is_function() ? rule_.function->cells_for(part) : part;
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
    if (!wraps(d)) {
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
