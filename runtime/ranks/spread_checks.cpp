// What every rank refuses of a task, and how ranks tell that they have the same one.
#include <placid/error.hpp>

#include "base/text.hpp"
#include "geometry/claims.hpp"
#include "ranks/spread_task.hpp"
#include "submit/refusals.hpp"

namespace placid::detail::across {

spread_task::spread_task(const rank_context& context, const task_call& call, bool is_group,
                         const grid_finder& find_grid, bool is_recorded)
    : context_(context), call_(call), is_group_(is_group || call.is_group()) {
  early_checks checks(context.core, call.forms->iteration_cost != nullptr ? "loop" : "task",
                      call.name);
  for (const argument& list : call.arguments) {
    for (std::size_t i = 0; i < list.count; ++i) {
      const access_data& access = access_at(list, i);
      if (access.mode == access_mode::scratch) continue;
      checks.check_handle(access.array.get());
      directory& map = context.directory_of(*access.array);
      map.shape().is_token() ? tokens_.push_back(&access)
                             : uses_.push_back({access, list.finisher, map});
    }
  }
  check_places(checks, find_grid);
  if (is_group_) split_range(checks);
  for (use& each : uses_) check_use(checks, each, is_recorded);
  for (const use& each : uses_) {
    if (each.rule && each.writes() && !each.is_piece() && !each.accumulates())
      check_apart(checks, each);
  }
  if (!is_recorded) checks.commit();
}

void spread_task::check_places(early_checks& checks, const grid_finder& find_grid) {
  try {
    grid_ = find_grid(call_.place);
  } catch (const usage_error& problem) {
    checks.refuse(problem.what());
  }
  if (grid_->members.front() == every_rank) {
    for (const exec_place& each : grid_->own_places) checks.check_place(each, *call_.forms);
    return;
  }
  if (grid_->has_host) checks.check_place(exec_place::host(), *call_.forms);
  if (grid_->has_device && call_.forms->device == nullptr && !call_.forms->portable)
    checks.refuse(concat("has no form for devices: ", takes_no_stream));
  if (grid_->has_device && context_.all.devices[context_.all.self] > 0)
    checks.check_place(exec_place::device(0), *call_.forms);
}

void spread_task::split_range(early_checks& checks) {
  std::tie(range_, rank_) = checks.range_of(call_);
  if (rank_ == 0) return;
  try {
    const partitioner split = call_.split != nullptr ? *call_.split : partitioner();
    dealt_ = std::make_shared<const dealing>(grid_, split, range_, rank_);
    check_needs_no_boxes(call_, split);
  } catch (const usage_error& problem) {
    checks.refuse(concat("cannot split ", to_string(range_, rank_), ": ", problem.what()));
  }
}

void spread_task::check_use(early_checks& checks, use& each, bool is_recorded) {
  const access_data& access = each.access;
  const array_shape& shape = each.map.shape();
  cell_set* written = is_recorded ? nullptr : &each.map.written();
  const auto refuse = [&](const std::string& what) {
    checks.refuse(concat("names ", access.array->state->name.text(), ", which ", what));
  };
  const auto is_another = [&](const use& other) {
    return &other != &each && &other.map == &each.map;
  };
  if (is_combined(each) && std::ranges::any_of(uses_, is_another))
    refuse("several ranks combine into, more than once");
  if (!access.relative) {
    each.boxes = {checks.check_cells(access, nullptr, written)};
    if (grid_->spans() && each.writes() && each.finisher == nullptr &&
        !is_empty(each.boxes.front()))
      refuse("every rank would write; write(piece) gives each its own cells");
    return;
  }
  const auto add = [&](const region& cells) { each.boxes.push_back(cells); };
  try {
    each.rule.emplace(*access.relative, shape.bounds, shape.rank, range_, rank_);
    if (each.rule->is_function()) {
      dealt_->parts().for_each_piece(
          range_, [&](std::size_t /*place*/, const region& part) { each.for_each_box(part, add); });
    } else {
      each.for_each_box(range_, add);
    }
  } catch (const usage_error& problem) {
    refuse(problem.what());
  }
  if (each.writes() && !each.accumulates() && each.rule->is_periodic()) refuse(writes_periodic);
  if (each.rule->is_function() || each.accumulates())
    each.boxes = canonical_boxes(std::move(each.boxes), shape);
  for (const region& cells : each.boxes) checks.check_cells(access, &cells, written);
}

void spread_task::check_apart(early_checks& checks, const use& first) const {
  const array_shape& shape = first.map.shape();
  claims writers(shape.bounds, shape.rank, shape.order);
  std::size_t parts = 0;
  const auto clash = [&](std::size_t /*earlier*/, const region& cells) {
    checks.refuse(
        concat("writes ", name_cells(*first.access.array->state, cells), " from two places"));
  };
  dealt_->parts().for_each_piece(range_, [&](std::size_t /*place*/, const region& part) {
    ++parts;
    for (const use& each : uses_) {
      if (&each.map == &first.map && each.rule && each.writes())
        each.for_each_box(part, [&](const region& cells) { writers.add(parts, cells, clash); });
    }
  });
}

fingerprint spread_task::print() const {
  fingerprint made = grid_->print;
  made << call_.name << call_.range << call_.forms->bytes;
  if (call_.split != nullptr) {
    const partition_rule& split = partition_rule::of(*call_.split);
    made << split.type << split.dimension.value_or(-1) << split.tile << split.over;
  }
  for (const access_data* each : tokens_) made << each->array->spread->number() << each->mode;
  for (const use& each : uses_) {
    made << each.map.number() << each.access.mode << each.access.combines
         << (each.finisher != nullptr);
    for (const region& cells : each.boxes) made << cells;
    if (!each.rule) continue;
    const growth& grown = each.access.relative->grown;
    made << grown.radii << grown.has_corners << grown.wraps_everywhere << grown.wrapping;
    if (!each.rule->is_function() || !grid_->spans()) continue;
    dealt_->parts().for_each_piece(range_, [&](std::size_t /*place*/, const region& part) {
      made << each.rule->hull_for(part);
    });
  }
  return made;
}

std::string spread_task::describe() const {
  constexpr std::size_t most_named = 8;
  std::string text = call_.forms->iteration_cost != nullptr ? "loop" : "task";
  if (!call_.name.empty()) text += ' ' + in_quotes(call_.name);
  if (call_.rank > 0) text += " over " + to_string(call_.range, call_.rank);
  if (call_.split != nullptr) text += ", " + call_.split->to_string() + ',';
  if (grid_->members.front() != every_rank) text += " on " + call_.place.to_string();
  const char* separator = " (";
  for (const use& each : std::span(uses_).first(std::min(uses_.size(), most_named))) {
    text += concat(std::exchange(separator, ", "),
                   !each.writes() ? "reads "
                   : each.reads() ? "updates "
                                  : "writes ",
                   context_.core.name_of(*each.access.array));
    if (each.boxes.empty() || each.map.shape().rank == 0) continue;
    region all = each.boxes.front();
    for (const region& cells : each.boxes) all = hull(all, cells);
    text += ' ' + to_string(all, each.map.shape().rank);
  }
  return uses_.empty() ? text : text + ')';
}

}  // namespace placid::detail::across
