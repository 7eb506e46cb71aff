// Reads a loop's outline off its lowering.
#include "chains/loop_outline.hpp"

namespace placid::detail {

loop_outline::loop_outline(split_call& split, int across)
    : dimension(across), range(split.whole.range), slice_rows(split.lowered.slice_rows) {
  for (const placed_part& each : split.uncut_parts()) {
    parts.push_back({each.place, split.processor_of(each.place), each.part.range});
    is_regular &= !split.places[each.place].has_extension();
  }
  for (const split_access& each : split.accesses) add_use(each);
  // An array that is named in two ways must be one copy, which would not be a window.
  for (std::size_t i = 0; i < uses.size() && is_regular; ++i) {
    const std::size_t first = first_uses_.try_emplace(uses[i].array, i).first->second;
    is_regular = uses[first].kind == uses[i].kind;
  }
}

const loop_outline::use* loop_outline::first_use_of(const array_state* array) const {
  const auto found = first_uses_.find(array);
  return found != first_uses_.end() ? &uses[found->second] : nullptr;
}

void loop_outline::add_use(const split_access& given) {
  using enum split_access::treatment;
  const access_use& from = *given.use;
  const access_data& access = *from.access;
  if (access.mode == access_mode::scratch)
    return void(scratch_bytes += volume(access.cells) * access.scratch_element_bytes);

  array_state& array = *from.array().state;
  const use::form kind = given.way == reduced || given.way == collected ? use::form::combined
                         : from.rule                                    ? use::form::relative
                                                                        : use::form::fixed;
  use& made = uses.emplace_back(use{&array, kind, from.reads(), from.writes()});
  reduces |= from.reduces();
  is_regular &= !access.is_packed;
  for (const part& each : parts) {
    const region& hull = made.hulls.emplace_back(from.hull_for(each.range));
    std::vector<region>& boxes = made.boxes.emplace_back();
    const auto add = [&](const region& cells, const wrap_counts& /*wraps*/) {
      if (!is_empty(cells)) boxes.push_back(cells);
    };
    from.rule ? from.rule->for_each_box_in_array(each.range, hull, add) : add(hull, {});
  }
  if (!from.rule) return;

  made.dimension = from.rule->array_dimension(dimension);
  made.reach = from.rule->radius(dimension);
  made.wraps = from.rule->wraps(dimension);
  may_wrap_by_hand |= std::ranges::any_of(
      parts, [&](const part& each) { return from.rule->is_clipped_twice(each.range, dimension); });
  const row_run rows = rows_in(range, dimension);
  const row_run period = rows_in(array.shape.bounds, made.dimension);
  is_regular &= kind == use::form::relative && !from.rule->is_looked_up() &&
                access.place.is_affine() && made.reach <= period.hi - period.lo &&
                (!made.wraps || (period.lo <= rows.lo && rows.hi <= period.hi));
}

}  // namespace placid::detail
