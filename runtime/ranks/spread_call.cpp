// Checks a whole call on one rank, and hashes it so that the ranks can compare their calls.
#include "ranks/spread_call.hpp"

#include <placid/error.hpp>

#include "base/text.hpp"
#include "call/call_kinds.hpp"
#include "lower/indirect_requests.hpp"

namespace placid::detail::across {

void spread_use::for_each_box(const region& part,
                              const std::function<void(const region&)>& visit) const {
  rule->for_each_box_in_array(
      part, rule->hull_for(part),
      [&](const region& cells, const wrap_counts& /*wraps*/) { visit(cells); });
}

spread_call::spread_call(const rank_context& context, const call_view& call, bool is_timeless)
    : given(call) {
  const session locked(context.core, session::within_step);
  step_builder& builder = begin_checks(
      locked, traits_of(call.kind).noun, call.name,
      {.is_timeless = is_timeless, .is_for_all_ranks = true, .has_unread_indices = is_timeless});
  whole_call whole;
  whole.check(builder.checks, call);
  for (const access_use& each : whole.uses) {
    if (each.access->mode == access_mode::scratch) continue;
    directory& map = context.directory_of(each.array());
    map.shape().is_token() ? tokens.push_back(each.access) : uses.push_back({each, map});
  }
  check_places(context, builder);
  if (call.is_split() && whole.rank > 0) {
    range = whole.range;
    splitting(builder.checks, whole, [&] {
      const partitioner split = call.split != nullptr ? *call.split : partitioner();
      division = std::make_shared<const rank_partition>(grid, split, range, whole.rank);
      check_needs_no_boxes(call, split);
      division->parts().require_covers(range);
    });
  }
  for (spread_use& each : uses) each.is_via() ? check_via(builder, each) : check_use(builder, each);
  whole.check_writes_are_apart(
      builder.checks, builder.lists.pool, [&](const whole_call::part_visitor& visit) {
        division->parts().for_each_piece(range, [&](std::size_t place, const region& part) {
          visit(call.place.is_grid() ? call.place.as_grid().places()[place] : call.place, part);
        });
      });
  builder.checks.commit();
}

void spread_call::check_places(const rank_context& context, step_builder& builder) {
  const call_checks& checks = builder.checks;
  auto check_place = [&, affine = data_place()](const exec_place& place) mutable {
    builder.places.resolve(place, *given.forms, affine);
  };
  try {
    grid = context.find_grid(given.place);
  } catch (const usage_error& problem) {
    checks.refuse(problem.what());
  }
  if (grid->is_replicated()) {
    for (const exec_place& each : grid->own_places) check_place(each);
    return;
  }
  if (grid->has_host) check_place(exec_place::host());
  if (grid->has_device && given.forms->device == nullptr && !given.forms->portable)
    checks.refuse(concat("has no form for devices: ", takes_no_stream));
  if (grid->has_device && context.all.devices[context.all.self] > 0)
    check_place(exec_place::device(0));
}

/// Only its own parts are lowered here, but a rank must refuse what any other would.
void spread_call::check_use(step_builder& builder, spread_use& each) const {
  const call_checks& checks = builder.checks;
  const auto is_another = [&](const spread_use& other) {
    return &other != &each && &other.map == &each.map;
  };
  const bool is_unread = each.rule && each.rule->is_indirect() && checks.mode().has_unread_indices;
  if (is_combined(each) && !is_unread && std::ranges::any_of(uses, is_another))
    checks.refuse(each.array(), "several ranks combine into, more than once");
  if (!each.rule) {
    each.boxes = {builder.check_access(*each.access)};
    if (grid->spans() && each.writes() && each.finisher == nullptr && !is_empty(each.boxes.front()))
      checks.refuse(each.array(), "every rank would write; write(piece) gives each its own cells");
    return;
  }
  const auto add = [&](const region& cells) { each.boxes.push_back(cells); };
  applying_rule(checks, each, [&] {
    if (!each.rule->is_looked_up()) return each.for_each_box(range, add);
    for_each_part([&](int /*rank*/, const region& part) { each.for_each_box(part, add); });
  });
  if (each.rule->is_looked_up() || each.accumulates())
    each.boxes =
        canonical_boxes(std::move(each.boxes), each.map.shape().rank, each.map.shape().order);
  for (const region& cells : each.boxes) builder.check_access(*each.access, &cells);
}

void spread_call::check_via(step_builder& builder, spread_use& each) const {
  const auto spoils_sums = [&](const spread_use& other) {
    return &other.map == &each.map && !(other.is_via() && other.accumulates() &&
                                        other.access->combines == each.access->combines);
  };
  if (grid->spans() && each.accumulates() && std::ranges::any_of(uses, spoils_sums))
    builder.checks.refuse(each.array(), "several ranks add to, and also use in another way");
  row_set all;
  for (const part_rows& part : each.rule->via()->parts) all = all | part.rows;
  const region none{{}, {}};
  builder.check_access(*each.access, &none);
  work unused;
  const request& made = add_rows(builder, unused, *each.access, {place_id::host()},
                                 each.map.shape().bounds, all, all);
  if (!made.is_empty) each.boxes = {made.cells};
}

fingerprint spread_call::hash() const {
  fingerprint made = grid->hash;
  made << given.name << given.range << given.forms->bytes;
  if (given.split != nullptr) {
    const partition_rule& split = partition_rule::of(*given.split);
    made << split.type << split.dimension.value_or(-1) << split.tile << split.over;
    if (split.offsets && grid->spans()) {
      for (const index_t each : *split.offsets) made << each;
    }
  }
  for (const access_data* each : tokens) made << each->array->spread->number() << each->mode;
  for (const spread_use& each : uses) {
    made << each.map.number() << each.access->mode << each.access->combines
         << (each.finisher != nullptr);
    for (const region& cells : each.boxes) made << cells;
    if (!each.rule) continue;
    const region_margin& grown = each.access->relative->grown;
    made << grown.radii << grown.has_corners << grown.wraps_everywhere << grown.wrapping;
    if (!each.rule->is_looked_up() || !grid->spans()) continue;
    for_each_part([&](int /*rank*/, const region& part) { made << each.rule->hull_for(part); });
  }
  return made;
}

std::string spread_call::describe() const {
  constexpr std::size_t most_named = 8;
  std::string text = traits_of(given.kind).noun;
  if (!given.name.empty()) text += ' ' + in_quotes(given.name);
  if (given.rank > 0) text += " over " + to_string(given.range, given.rank);
  if (given.split != nullptr) text += ", " + given.split->to_string() + ',';
  if (!grid->is_replicated()) text += " on " + given.place.to_string();
  const char* separator = " (";
  for (const spread_use& each : std::span(uses).first(std::min(uses.size(), most_named))) {
    text += concat(std::exchange(separator, ", "),
                   !each.writes() ? "reads "
                   : each.reads() ? "updates "
                                  : "writes ",
                   name_of(&each.array()));
    if (each.boxes.empty() || each.map.shape().rank == 0) continue;
    text += ' ' + to_string(hull(each.boxes), each.map.shape().rank);
  }
  return uses.empty() ? text : text + ')';
}

}  // namespace placid::detail::across
