// Which cells go to which place.
#include "geometry/partition.hpp"

#include <placid/error.hpp>

#include "base/arithmetic.hpp"
#include "base/text.hpp"

namespace placid {

using detail::concat;

blocked_at::blocked_at(const std::vector<index_t>& offsets) {
  rule_.offsets = std::make_shared<const std::vector<index_t>>(offsets);
}

std::string partitioner::to_string() const {
  using kind = detail::partition_rule::kind;
  std::string text = "function";
  if (rule_.type == kind::cyclic) text = "cyclic";
  if (rule_.type == kind::blocked)
    text = rule_.dimension ? concat("blocked{", *rule_.dimension, '}') : "blocked";
  if (rule_.offsets) text = "blocked_at";
  if (rule_.type == kind::tiled)
    text = concat("tiled{", detail::to_string(rule_.tile, std::max(rule_.tile_rank, 1), ", "), '}');
  if (rule_.over_rank == 0) return text;
  return concat(text, " over ", detail::to_string(rule_.over, rule_.over_rank));
}

bool operator==(const partitioner& a, const partitioner& b) {
  const auto key = [](const detail::partition_rule& rule) {
    return std::tie(rule.type, rule.dimension, rule.tile, rule.tile_rank, rule.over, rule.over_rank,
                    rule.identity);
  };
  const auto& ours = a.rule_.offsets;
  const auto& theirs = b.rule_.offsets;
  return key(a.rule_) == key(b.rule_) && (ours == theirs || (ours && theirs && *ours == *theirs));
}

namespace detail {

namespace {

/// Longer than any box, and small enough to multiply by a grid's extent.
constexpr index_t longest_tile = index_t{1} << 42;

void check_offsets(std::span<const index_t> offsets, const indices& grid, int grid_rank) {
  if (grid_rank > 1)
    throw usage_error(concat("blocked_at needs a grid of rank 1, not ", grid_rank));
  if (std::ssize(offsets) != grid[0] + 1) {
    throw usage_error(concat("blocked_at has ", offsets.size(), " offsets, but ", grid[0],
                             grid[0] == 1 ? " place needs " : " places need ", grid[0] + 1));
  }
  const auto fall = std::ranges::is_sorted_until(offsets);
  if (fall == offsets.end()) return;
  throw usage_error(concat("offset ", fall - offsets.begin(), " of blocked_at is ", *fall,
                           ", which is less than the ", *(fall - 1), " before it"));
}

void check(const partitioner& split, int rank, int grid_rank) {
  const partition_rule& rule = partition_rule::of(split);
  const auto refuse = [&](const auto&... parts) {
    throw usage_error(concat(split.to_string(), ' ', parts...));
  };
  if (grid_rank > rank) {
    throw usage_error(
        concat("the grid has rank ", grid_rank, ", but what it would split has rank ", rank));
  }
  if (rule.over_rank != 0 && rule.over_rank != rank) refuse("is not of the box's rank, ", rank);
  if (rule.over_rank != 0 && (is_empty(rule.over) || !is_countable(rule.over)))
    refuse("is of an empty box, or one too large to count");
  if (rule.dimension && grid_rank > 1) refuse("needs a grid of rank 1, not ", grid_rank);
  if (rule.dimension && (*rule.dimension < 0 || *rule.dimension >= rank))
    refuse("names a dimension that a box of rank ", rank, " lacks");
  if (rule.tile_rank != 0 && rule.tile_rank < grid_rank)
    refuse("has too few lengths for a grid of rank ", grid_rank);
  for (int d = 0; d < std::max(rule.tile_rank, 1); ++d) {
    if (rule.tile[d] < 1) refuse("has a length below 1");
  }
}

}  // namespace

partition::partition(const partitioner& split, const region& cells, int rank, const indices& grid,
                     int grid_rank)
    : rule_(partition_rule::of(split)),
      split_(rule_.over_rank != 0 ? rule_.over : cells),
      rank_(rank),
      grid_(grid),
      grid_rank_(grid_rank) {
  check(split, rank, grid_rank);
  if (rule_.offsets) check_offsets(*rule_.offsets, grid, grid_rank);
  for (int d = grid_rank - 1; d >= 0; --d) {
    axes_[rule_.dimension.value_or(d)] = {grid[d], places_, std::min(rule_.tile[d], longest_tile)};
    places_ *= grid[d];
  }
}

void partition::require_covers(const region& loop) const {
  if (!rule_.offsets || is_empty(loop)) return;
  const region dealt = line(rule_.offsets->front(), rule_.offsets->back());
  if (dealt.lo[0] <= loop.lo[0] && loop.hi[0] <= dealt.hi[0]) return;
  throw usage_error("the offsets of blocked_at cover only " + to_string(dealt, 1));
}

index_map::axis partition::own(std::size_t place, const region& cells, int d) const {
  const axis& along = axes_[d];
  if (along.places == 1) return {.count = extent(cells, d), .origin = cells.lo[d]};
  const index_t mine = static_cast<index_t>(place / along.stride) % along.places;
  if (rule_.type == kind::blocked) {
    const index_t length = extent(split_, d);
    const auto start_of = [&](index_t which) {
      if (which == 0) return cells.lo[d];
      if (rule_.offsets && which < along.places)
        return std::clamp((*rule_.offsets)[which], cells.lo[d], cells.hi[d]);
      if (which >= std::min(along.places, length)) return cells.hi[d];
      const index_t start =
          which * (length / along.places) + std::min(which, length % along.places);
      return std::clamp(split_.lo[d] + start, cells.lo[d], cells.hi[d]);
    };
    return {.count = start_of(mine + 1) - start_of(mine), .origin = start_of(mine)};
  }
  const index_t period = along.tile * along.places;
  const index_t start = split_.lo[d] + divide_down(cells.lo[d] - split_.lo[d], period) * period;
  const auto mine_before = [&](index_t i) {
    return (i - start) / period * along.tile +
           std::clamp<index_t>((i - start) % period - mine * along.tile, 0, along.tile);
  };
  const index_t skipped = mine_before(cells.lo[d]);
  return {mine_before(cells.hi[d]) - skipped, start + mine * along.tile, skipped, along.tile,
          period};
}

index_map partition::map(std::size_t place, const region& cells) const {
  index_map made;
  for (int d = 0; d < max_rank; ++d) made.axes[d] = own(place, cells, d);
  return made;
}

index_t partition::count(std::size_t place, const region& cells) const {
  index_t found = 1;
  for (int d = 0; d < rank_ && found > 0; ++d) found *= own(place, cells, d).count;
  return found;
}

void partition::for_each_box(std::size_t place, const region& cells,
                             const std::function<void(const region&)>& visit) const {
  const index_map mine = map(place, cells);
  region box;
  const auto descend = [&](const auto& self, int d) -> void {
    if (d == max_rank) return visit(box);
    const index_map::axis& along = mine.axes[d];
    const index_t end = along.skipped + along.count;
    for (index_t next = along.skipped; next < end; next += extent(box, d)) {
      const index_t in_tile = along.period == 1 ? end - next : along.tile - next % along.tile;
      box.lo[d] = along.origin + next / along.tile * along.period + next % along.tile;
      box.hi[d] = box.lo[d] + std::min(in_tile, end - next);
      self(self, d + 1);
    }
  };
  descend(descend, 0);
}

index_t partition::turn_of(index_t index, int d) const {
  const axis& along = axes_[d];
  if (rule_.type != kind::blocked) return divide_down(index - split_.lo[d], along.tile);
  if (rule_.offsets) {
    const auto inner = std::span(*rule_.offsets).subspan(1, along.places - 1);
    return std::ranges::upper_bound(inner, index) - inner.begin();
  }
  const index_t length = extent(split_, d);
  const index_t at = std::clamp(index, split_.lo[d], split_.hi[d] - 1) - split_.lo[d];
  const index_t shorter = length / along.places;
  const index_t longer_count = length % along.places;
  return at < longer_count * (shorter + 1) ? at / (shorter + 1) : (at - longer_count) / shorter;
}

void partition::for_each_piece(const region& cells,
                               const std::function<void(std::size_t, const region&)>& visit) const {
  if (is_empty(cells)) return;
  region turns;
  for (int d = 0; d < max_rank; ++d) {
    if (axes_[d].places == 1) continue;
    turns.lo[d] = turn_of(cells.lo[d], d);
    turns.hi[d] = std::min(turn_of(cells.hi[d] - 1, d) + 1, turns.lo[d] + axes_[d].places);
  }
  for_each_cell(turns, [&](const indices& turn) {
    std::size_t place = 0;
    for (int d = 0; d < max_rank; ++d) {
      const axis& along = axes_[d];
      place += along.stride * (turn[d] - divide_down(turn[d], along.places) * along.places);
    }
    for_each_box(place, cells, [&](const region& box) { visit(place, box); });
  });
}

std::size_t partition::owner(const indices& cell) const {
  coordinates within{};
  coordinates extents{};
  for (int d = 0; d < max_rank; ++d) {
    extents[d] = extent(split_, d);
    within[d] = std::clamp<index_t>(cell[d] - split_.lo[d], 0, extents[d] - 1);
  }
  const auto [position, is_number] = (*rule_.function)(within, extents, grid_);
  const int rank = is_number ? 1 : std::max(grid_rank_, 1);
  std::size_t place = 0;
  for (int d = 0; d < rank; ++d) {
    const index_t limit = is_number ? static_cast<index_t>(places_) : grid_[d];
    if (position[d] < 0 || position[d] >= limit) {
      throw usage_error(concat("the partitioning function puts (", to_string(cell, rank_, ", "),
                               ") at (", to_string(position, rank, ", "), "), outside the grid of ",
                               to_string(grid_, std::max(grid_rank_, 1), " x ")));
    }
    place = place * limit + position[d];
  }
  return place;
}

void partition::for_each_owner(const region& cells,
                               const std::function<void(std::size_t)>& visit) const {
  for_each_cell(cells, [&](const indices& cell) { visit(owner(cell)); });
}

}  // namespace detail
}  // namespace placid
