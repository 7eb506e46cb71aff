// Cells that every part of a call writes are in one copy, which all of their places can reach.
#include <algorithm>

#include "base/text.hpp"
#include "lower/split_call.hpp"

namespace placid::detail {

namespace {

/// Every part must reach the copy. Returns the processor that is hardest to serve.
place_id check_users(split_call& split, const access_data& access, resolved_place where,
                     resolved_place first) {
  step_builder& builder = split.builder;
  const auto location = [&](place_id place) { return builder.machine.location_of(place); };
  place_id hardest = first.place.processor();
  for (std::size_t which = 0; which < split.parts.size(); ++which) {
    const data_place device = data_place::device(device_ordinal(split.place_of(which)));
    request seen = builder.open_request(access, where, builder.places.resolve(device, first).place);
    builder.current().requests.pop_back();
    builder.settle(seen, where.space);
    if (seen.user.is_device() && location(seen.user) != location(seen.place)) hardest = seen.user;
  }
  return hardest;
}

}  // namespace

void lower_shared_writes(split_call& split) {
  const auto is_shared = [](const split_access& each) {
    return each.way == split_access::treatment::shared;
  };
  split.join.requests.clear();
  if (std::ranges::none_of(split.accesses, is_shared)) return;
  step_builder& builder = split.builder;
  const call_view& call = *split.call;
  const resolved_place first = split.begin_step(split.join, split.place_of(0));
  const data_place& composite = split.lowered.spaces.emplace_back(
      data_place::composite(call.split != nullptr ? *call.split : blocked{}, call.place));
  for (split_access& each : split.accesses) {
    if (!is_shared(each)) continue;
    const access_data& access = *each.use->access;
    const array_state& array = *access.array->state;
    const bool is_affine = access.place.is_affine() || access.place.is_device_auto();
    if (is_affine && !access.whole && !is_empty(access.cells) &&
        split.parts.front().place != split.parts.back().place) {
      builder.checks.refuse(concat("writes ", name_cells(array, access.cells), " from two places, ",
                                   split.place_of(0).to_string(), " and ",
                                   split.place_of(split.parts.size() - 1).to_string(),
                                   "; write(piece) gives each its own cells"));
    }
    const bool is_composed = is_affine && access.whole && !array.shape.is_token();
    const resolved_place where =
        builder.places.resolve(is_composed ? composite : access.place, first, access.array.get());
    each.in_join = split.join.requests.size();
    builder.add(access, where, check_users(split, access, where, first));
  }
  builder.finish_step();
  split.join.kind = step::action::join;
  split.join.extended = nullptr;
}

}  // namespace placid::detail
