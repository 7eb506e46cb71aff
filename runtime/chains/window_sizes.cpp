// These are upper bounds, which need no slice to be lowered.
#include "chains/window_sizes.hpp"

#include "base/arithmetic.hpp"

namespace placid::detail {

void window_sizes::add(const loop_outline& loop, row_run lags) {
  scratch_bytes_ += loop.scratch_bytes;
  for (const loop_outline::use& use : loop.uses) {
    for (std::size_t i = 0; i < loop.parts.size(); ++i) {
      const loop_outline::part& part = loop.parts[i];
      if (is_empty(use.hulls[i]) || !part.processor.is_device()) continue;
      const footprint own{.array = use.array,
                          .processor = part.processor,
                          .is_relative = use.kind == loop_outline::use::form::relative,
                          .cells = use.hulls[i],
                          .dimension = use.dimension,
                          .loop_rows = loop.rows_of(part),
                          .lags = {lags.lo - use.reach, lags.hi + use.reach},
                          .reach = use.reach};
      const footprint_key key(part.processor.index(), part.place, use.array, own.is_relative);
      footprint& all = footprints_.try_emplace(key, own).first->second;
      all.cells = hull(all.cells, own.cells);
      all.loop_rows = hull(all.loop_rows, own.loop_rows);
      all.lags = hull(all.lags, own.lags);
      all.reach = std::max(all.reach, own.reach);
    }
  }
}

index_t window_sizes::most_overlap() const {
  index_t most = 0;
  for (const auto& [key, each] : footprints_)
    most = std::max(most, each.is_relative ? each.lags.hi - each.lags.lo : 0);
  return most;
}

std::vector<std::pair<place_id, std::size_t>> window_sizes::needs(const sweep& order,
                                                                  index_t tile_rows) const {
  std::vector<std::pair<place_id, std::size_t>> found;
  for (const auto& entry : footprints_) {
    const footprint& each = entry.second;
    if (found.empty() || found.back().first != each.processor)
      found.emplace_back(each.processor, scratch_bytes_);
    std::size_t& total = found.back().second;
    const auto block_of = [&](const region& cells) {
      return round_up(each.array->shape.bytes_of(cells), block_alignment);
    };
    if (!each.is_relative) {
      total += block_of(each.cells);
      continue;
    }
    for (const sweep::front& front : order.fronts()) {
      const row_run own = front.share_of(each.loop_rows);
      if (own.hi <= own.lo) continue;
      const index_t rows =
          std::min(tile_rows + each.lags.hi - each.lags.lo, own.hi - own.lo + 2 * each.reach);
      total += resident_tiles * block_of(with_rows(each.cells, each.dimension, {0, rows}));
    }
  }
  return found;
}

index_t window_sizes::rows_that_fit(const sweep& order, index_t wanted,
                                    const fit_check& budgets) const {
  // The rest is for the temporaries of reductions, and for what others need of the GPU.
  const auto fits = [&](const std::pair<place_id, std::size_t>& need) {
    return need.second <= budgets.room_at(need.first) / 16 * 15;
  };
  index_t least = 0;
  for (index_t most = wanted; least < most;) {
    const index_t rows = std::midpoint(most, least);
    std::ranges::all_of(needs(order, rows), fits) ? least = rows : most = rows - 1;
  }
  return least;
}

}  // namespace placid::detail
