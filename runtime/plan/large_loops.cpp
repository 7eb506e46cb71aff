// Reads a large loop's reach off its requests.
#include "plan/large_loops.hpp"

namespace placid::detail {

namespace {

/// A shorter dimension is more likely a cell's components than a side of the domain.
constexpr index_t least_side = 16;

/// Slowest first, as an array that the loop writes has them.
std::vector<int> sides_of(const step& loop) {
  std::vector<int> sides;
  const auto written = std::ranges::find_if(loop.requests, &request::writes);
  if (written == loop.requests.end() || !written->has_cells) return sides;
  for (const int d : written->array->shape.order) {
    if (extent(loop.part.range, d) >= least_side) sides.push_back(d);
  }
  return sides;
}

bool suits_tiles(const request& each) {
  return each.is_empty || each.mode == access_mode::read ||
         (each.has_cells && each.radius == 0 && !each.accumulates);
}

}  // namespace

bool is_large_loop(const step& lowered, const cache_tiler& tiler) {
  return !lowered.processor.is_device() && lowered.extended == nullptr &&
         lowered.kind == step::action::run &&
         lowered.origin == step::body_origin::copied_for_part && lowered.forms->has_plain_body &&
         tiler.is_large(lowered.bytes()) && std::ranges::all_of(lowered.requests, suits_tiles) &&
         sides_of(lowered).size() >= 2;
}

std::shared_ptr<const large_loop> describe_large_loop(const step& bound, serial_number serial) {
  const std::vector<int> sides = sides_of(bound);
  large_loop made{serial, bound.part.range, sides[0], sides[1], {}};
  for (const request& each : bound.requests) {
    if (!each.has_cells || each.is_token || each.is_extra()) continue;
    large_loop::use& use =
        made.uses.emplace_back(large_loop::use{each.copy->memory, {}, each.writes()});
    if (each.radius != request::any_radius) use.reach = each.radius;
  }
  return std::make_shared<const large_loop>(std::move(made));
}

}  // namespace placid::detail
