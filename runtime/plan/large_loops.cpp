// Finds from a loop's requests which arrays it uses, and how far from each iteration.
#include "plan/large_loops.hpp"

namespace placid::detail {

namespace {

/// Null if the loop writes none.
const array_state* array_written_by(const step& loop) {
  const auto written = std::ranges::find_if(loop.requests, &request::writes);
  return written != loop.requests.end() ? written->array : nullptr;
}

/// The next slowest dimension that is long enough for the threads to share.
std::optional<int> side_to_share(const array_shape& shape) {
  for (const int d : std::span(shape.order).subspan(1)) {
    if (extent(shape.bounds, d) >= least_side) return d;
  }
  return {};
}

}  // namespace

bool is_loop_on_large_array(const step& lowered, const cache_tiler& tiler) {
  if (lowered.processor.is_device() || lowered.extended != nullptr ||
      lowered.kind != step::action::run || lowered.origin != step::body_origin::copied_for_part ||
      !lowered.forms->has_plain_body || lowered.iterations == 0)
    return false;
  const array_state* written = array_written_by(lowered);
  // A chain usually passes over several arrays of this size.
  constexpr std::size_t usual_arrays = 4;
  if (written == nullptr || !tiler.is_large(usual_arrays * written->bytes)) return false;
  return side_to_share(written->shape) &&
         std::ranges::all_of(lowered.requests, [&](const request& each) {
           return each.is_empty || each.mode == access_mode::read ||
                  (each.has_cells && each.radius == 0 && !each.accumulates &&
                   each.array->shape.order[0] == written->shape.order[0]);
         });
}

std::shared_ptr<const large_loop> describe_large_loop(const step& bound, serial_number serial) {
  const array_shape& shape = array_written_by(bound)->shape;
  large_loop made{serial, bound.part.range, shape.order[0], side_to_share(shape).value_or(0), {}};
  for (const request& each : bound.requests) {
    if (!each.has_cells || each.is_token || each.is_extra()) continue;
    large_loop::use& use =
        made.uses.emplace_back(large_loop::use{each.copy->memory, {}, each.writes()});
    if (each.radius != request::any_radius && each.array->shape.order[0] == made.swept)
      use.reach = each.radius;
  }
  return std::make_shared<const large_loop>(std::move(made));
}

}  // namespace placid::detail
