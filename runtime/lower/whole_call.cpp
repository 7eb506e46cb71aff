// The checks of a call that concern all of its parts.
#include "lower/whole_call.hpp"

#include <algorithm>
#include <placid/detail/loop_forms.hpp>

#include "base/text.hpp"
#include "geometry/claims.hpp"
#include "geometry/row_pool.hpp"

namespace placid::detail {

namespace {

[[noreturn]] void refuse_two_places(const call_checks& checks, const array_state& array,
                                    const region& cells, const exec_place& one,
                                    const exec_place& other) {
  checks.refuse(concat("writes ", name_cells(array, cells), " from two places, ", one.to_string(),
                       " and ", other.to_string()));
}

/// Refuses the call if two of its parts write one cell. The uses are all of one array.
void check_apart(const call_checks& checks, std::span<const access_use* const> writes,
                 const std::function<void(const whole_call::part_visitor&)>& for_each_part) {
  const array_state& array = *writes.front()->array().state;
  const region& bounds = array.shape.bounds;
  claims writers(bounds, array.shape.rank, array.shape.order);
  std::vector<const exec_place*> places;  // by part
  for_each_part([&](const exec_place& place, const region& part) {
    const std::size_t which = places.size();
    places.push_back(&place);
    const auto clash = [&](std::size_t earlier, const region& cells) {
      refuse_two_places(checks, array, cells, *places[earlier], place);
    };
    const auto claim = [&](const region& cells) {
      if (overlap(cells, bounds)) writers.add(which, intersection(cells, bounds), clash);
    };
    for (const access_use* each : writes) {
      if (each->rule) {
        each->rule->for_each_box(
            part, each->hulls.empty() ? each->rule->hull_for(part) : each->hulls[which], claim);
      } else {
        claim(each->hull_for(part));
      }
    }
  });
}

/// The same where via() is among them. Each of the others then stands for the whole of its rows.
void check_rows_apart(const call_checks& checks, std::span<const access_use* const> writes,
                      const std::function<void(const whole_call::part_visitor&)>& for_each_part,
                      row_pool& pool) {
  const array_state& array = *writes.front()->array().state;
  const int d = array.slowest();
  std::vector<std::pair<const exec_place*, row_set>> earlier;
  row_set all;
  for_each_part([&](const exec_place& place, const region& part) {
    row_set own;
    for (const access_use* each : writes) {
      const region box = each->hull_for(part);
      if (!is_empty(box))
        own = own | (each->is_via() ? each->rows_of(part) : pool.make(rows_in(box, d)));
    }
    for (const auto& [other, rows] : std::span(earlier).first(all & own ? earlier.size() : 0)) {
      const row_set both = rows & own;
      if (both)
        refuse_two_places(checks, array, with_rows(array.shape.bounds, d, both.runs().front()),
                          *other, place);
    }
    all = all | own;
    earlier.emplace_back(&place, own);
  });
}

/// The same for the patches of a loop, even if they are at one place.
void check_patches_apart(const call_checks& checks, std::span<const access_use* const> writes) {
  const array_state& array = *writes.front()->array().state;
  claims writers(array.shape.bounds, array.shape.rank, array.shape.order);
  for (const access_use* each : writes) {
    for (const listed_boxes::entry& own : each->access->relative->listed->entries()) {
      if (!contains(array.shape.bounds, own.cells)) continue;  // its own check refuses it
      writers.add(own.patch, own.cells, [&](std::size_t earlier, const region& both) {
        checks.refuse(concat("writes ", name_cells(array, both), " in two patches, ", earlier,
                             " and ", own.patch));
      });
    }
  }
}

void check_rule_suits(const call_checks& checks, const access_use& each) {
  if (each.access->is_packed && each.access->relative->through &&
      each.access->relative->through->type != indirection::kind::segments)
    checks.refuse(each.array(), "has via(), whose rows cannot be packed");
  if (each.writes() && !each.accumulates() && each.rule->is_periodic()) {
    checks.refuse(each.array(),
                  "is written through a periodic region; those can only be read or "
                  "accumulated into");
  }
}

}  // namespace

bool may_alias(std::span<const argument> arguments) {
  for (const argument& writer : arguments) {
    if (writer.count != 1 || writer.first->mode == access_mode::read) continue;
    const auto& array = writer.first->array;
    for (const argument& other : arguments) {
      if (&other != &writer && other.count == 1 && array && other.first->array == array) {
        return true;
      }
    }
  }
  return false;
}

void whole_call::check(const call_checks& checks, const call_view& call) {
  uses.clear();
  range = call.range;
  rank = call.rank;
  for (const argument& list : call.arguments) {
    for (const access_data& access : list.accesses()) {
      if (access.mode != access_mode::scratch) checks.check_handle(access.array.get());
      access_use& added = uses.next();
      added.access = &access;
      added.finisher = list.finisher;
      added.rule.reset();
      added.hulls.clear();
      if (rank > 0 || !access.relative || access.relative->through) continue;
      range = access.array->state->shape.bounds;
      rank = access.array->state->shape.rank;
    }
  }
  if (!call.is_split()) return;
  if (call.forms->make_part == nullptr) {
    checks.refuse(call.kind == call_kind::loop ? "needs a body that can be copied"
                  : call.place.is_grid() ? "was given a grid as an exec_place; pass its as_grid()"
                                         : "has a relative region, which needs a loop or a grid");
  }
  if (!is_countable(range)) checks.refuse("has more iterations than index_t can count");
  for (access_use& each : uses) {
    if (!each.access->relative) continue;
    const array_shape& shape = each.array().state->shape;
    applying_rule(checks, each, [&] {
      each.rule.emplace(*each.access->relative, shape.bounds, shape.rank, shape.order, range, rank,
                        !checks.mode().has_unread_indices);
    });
    check_rule_suits(checks, each);
  }
}

void whole_call::check_writes_are_apart(
    const call_checks& checks, row_pool& pool,
    const std::function<void(const part_visitor&)>& for_each_part) {
  const auto sets_cells = [](const access_use& each) {
    return each.writes() && !each.reduces() && !each.accumulates();
  };
  const auto is_safe = [&](const access_use& each) { return !sets_cells(each) || each.is_piece(); };
  if (std::ranges::all_of(uses, is_safe)) return;
  std::vector<const access_use*> writes;
  for (const access_use& each : uses) {
    if (sets_cells(each)) writes.push_back(&each);
  }
  const auto array_of = [](const access_use* each) { return each->array().number; };
  std::ranges::sort(writes, {},
                    [&](const access_use* each) { return std::pair(array_of(each), each); });
  for (auto first = writes.begin(); first != writes.end();) {
    const std::span of_one_array(
        first, std::ranges::upper_bound(first, writes.end(), array_of(*first), {}, array_of));
    if (std::ranges::all_of(of_one_array, &access_use::has_patch_boxes)) {
      if (of_one_array.size() > 1) check_patches_apart(checks, of_one_array);
    } else if (std::ranges::any_of(of_one_array, &access_use::is_via)) {
      check_rows_apart(checks, of_one_array, for_each_part, pool);
    } else if (!std::ranges::all_of(of_one_array, &access_use::is_piece) &&
               std::ranges::any_of(of_one_array,
                                   [](const access_use* each) { return each->rule.has_value(); })) {
      check_apart(checks, of_one_array, for_each_part);
    }
    first += std::ssize(of_one_array);
  }
}

}  // namespace placid::detail
