// Finds each loop's lag, where the sweep starts, and how thick a tile can be.
#include "chains/chain_tiling.hpp"

#include <set>

namespace placid::detail {

namespace {

using form = loop_outline::use::form;

/// A chain's slices are all lowered at once, and each takes some kilobytes.
constexpr index_t most_chained_slices = 1 << 15;
constexpr std::size_t most_loops = 1024;
/// The first upload and the last write-back overlap nothing, so they should be a small share.
constexpr index_t least_tiles = 16;
/// Each slice takes some rows over from the tile before. In tiles much thinner than their windows,
/// that and the launches would cost more than a longer chain saves.
constexpr index_t most_overlap_per_row = 3;

std::optional<index_t> reach_of(const loop_outline::use& use) {
  return use.kind == form::relative ? std::optional(use.reach) : std::nullopt;
}

/// How far a loop's rows may be behind its lag. A loop that keeps its own slices runs each in the
/// tile of its last row, so its first row is that much later.
index_t slack_of(const loop_outline& loop) {
  return loop.keeps_its_slices() ? loop.slice_rows - 1 : 0;
}

}  // namespace

/// A combined use waits for the end of the chain, so it may come after anything, but nothing else
/// may come after it.
std::optional<chain_end> chain_tiling::conflict_with(const loop_outline& loop) const {
  if (!loop.is_regular) return chain_end::alone;
  if (loops_.size() == most_loops) return chain_end::length;
  for (const loop_outline::use& use : loop.uses) {
    const auto found = shape_.arrays.find(use.array);
    if (found == shape_.arrays.end() || use.kind == form::combined) continue;
    const array_uses& known = found->second;
    if (known.is_combined || !known.skew.can_order(reach_of(use), use.writes))
      return chain_end::whole_array;
    if (use.kind == form::relative && known.dimension.value_or(use.dimension) != use.dimension)
      return chain_end::other_dimension;
  }
  return {};
}

index_t chain_tiling::place_behind(shape& chain, const loop_outline& loop) const {
  // A loop that could go ahead of the one before it would only widen the windows.
  index_t lag = lags_.empty() ? 0 : lags_.back();
  for (const loop_outline::use& use : loop.uses) {
    if (use.kind == form::relative)
      lag = std::max(lag, chain.arrays[use.array].skew.lag_for(use.reach, use.writes));
  }
  for (const loop_outline::use& use : loop.uses) {
    array_uses& all = chain.arrays[use.array];
    all.is_combined |= use.kind == form::combined;
    if (use.kind == form::relative) all.dimension = use.dimension;
    all.skew.add(lag + slack_of(loop), reach_of(use), use.writes);
  }
  chain.sizes.add(loop, {lag, lag + slack_of(loop)});
  return lag;
}

/// Where places divide the rows, a sweep starts at every other boundary. So all of them have work
/// from the first tile, and two neighbours are always at their common boundary together.
void chain_tiling::choose_sweep(shape& chain, const loop_outline& loop) {
  const row_run rows = rows_in(loop.range, loop.dimension);
  if (!chain.order) {
    chain.rows = rows;
    const bool has_one_block_each =
        std::ranges::adjacent_find(loop.parts, {}, &loop_outline::part::place) == loop.parts.end();
    std::set<index_t> firsts;
    for (const loop_outline::part& each : loop.parts)
      firsts.insert(has_one_block_each ? loop.rows_of(each).lo : rows.lo);
    chain.starts_at_end = firsts.size() % 2 == 0;
    for (std::size_t number = 0; const index_t each : firsts) {
      if (number > 0 && number % 2 == 0) chain.starts.push_back(each);
      ++number;
    }
  }
  chain.rows = hull(chain.rows, rows);
  for (const loop_outline::use& use : loop.uses) {
    const row_run period = rows_in(use.array->shape.bounds, use.dimension);
    for (const index_t edge : {period.lo, period.hi}) {
      if (use.wraps && std::ranges::count(chain.starts, edge) == 0) chain.starts.push_back(edge);
    }
  }
  std::vector<index_t> starts = chain.starts;
  starts.push_back(chain.rows.lo);
  if (chain.starts_at_end) starts.push_back(chain.rows.hi);
  chain.order.emplace(std::move(starts), chain.rows);
}

std::optional<chain_end> chain_tiling::add(const loop_outline& loop, const fit_check& budgets,
                                           const std::function<void()>& accept) {
  const bool is_first = loops_.empty();
  if (const std::optional<chain_end> reason = is_first ? std::nullopt : conflict_with(loop))
    return reason;
  shape longer = shape_;
  const index_t lag = loop.is_regular ? place_behind(longer, loop) : 0;
  choose_sweep(longer, loop);
  longer.parts += loop.parts.size();

  const index_t depth = longer.order->deepest_of(longer.rows) + 1;
  const index_t overlap = longer.sizes.most_overlap();
  const index_t wanted = std::max(divide_up(depth, least_tiles), overlap / 2);
  longer.tile_rows = longer.sizes.rows_that_fit(*longer.order, wanted, budgets);
  longer.has_windows = loop.is_regular && longer.tile_rows >= least_thickness(depth);
  if (!longer.has_windows && (!is_first || loop.slice_rows == 0)) return chain_end::budget;
  if (!is_first) {
    if (longer.tile_rows < overlap / most_overlap_per_row) return chain_end::budget;
    if (divide_up(depth, longer.tile_rows) >
        most_chained_slices / static_cast<index_t>(longer.parts))
      return chain_end::length;
  }
  if (!longer.has_windows) longer.tile_rows = loop.slice_rows;
  accept();
  loops_.push_back(loop);
  lags_.push_back(lag);
  shape_ = std::move(longer);
  return {};
}

chain_tiling::loop_tiles chain_tiling::tiles_of(std::size_t loop) const {
  const loop_outline& outline = loops_[loop];
  const sweep& order = *shape_.order;
  const index_t lag = lags_[loop];
  const index_t height = shape_.tile_rows;
  loop_tiles made{{outline.dimension}, {}};
  for (std::size_t part = 0; part < outline.parts.size(); ++part) {
    const row_run all = outline.rows_of(outline.parts[part]);
    const auto add_slice = [&](row_run rows) {
      made.cut.slices.push_back({part, rows});
      made.turns.push_back({static_cast<std::size_t>((order.deepest_of(rows) + lag) / height),
                            order.front_of(rows.lo)});
    };
    if (outline.keeps_its_slices() || !has_windows()) {
      for_each_slice(all, outline.slice_rows, add_slice);
      continue;
    }
    for (const sweep::front& front : order.fronts()) {
      const row_run depths = front.depths_of(front.share_of(all));
      for (index_t first = depths.lo; first < depths.hi;) {
        const index_t end = std::min(first + height - (first + lag) % height, depths.hi);
        add_slice(front.rows_at({std::exchange(first, end), end}));
      }
    }
  }
  return made;
}

}  // namespace placid::detail
