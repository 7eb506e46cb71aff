// Managed memory visits the device that uses it, and counts against that device's limit.
#include <algorithm>

#include "base/arithmetic.hpp"
#include "plan/planner.hpp"

namespace placid::detail {

namespace {

/// Visits are rounded to this where there is room, so that a sliding window makes few.
constexpr std::size_t visit_grain = 64 * kib;

std::vector<op_ref> users_of(array_state& array, const instance& copy, const region& cells) {
  std::vector<op_ref> users;
  const region inside = intersection(cells, array.cells_in(copy));
  if (is_empty(inside)) return users;
  array.cells.inspect(inside, [&](cell& each, const region& /*part*/) {
    each.in(&copy).append_unfinished_users(users);
  });
  return users;
}

}  // namespace

void planner::end_visit(holding& visit, bool goes_home) {
  instance& copy = *visit.copy;
  place_memory& memory = binder_.memories()[visit.account];
  std::vector<op_ref> users = users_of(*visit.array, copy, visit.cells);
  if (goes_home) {
    mover_.move_managed(*visit.array, copy, visit.span, memory.place(), place_id::host(), users);
    users.assign(1, copy.last_move);
  }
  memory.dismiss_visitor(visit.span.size(), std::move(users));
  residency_.remove(visit);
}

void planner::begin_visit(const request& wanted, byte_range bytes) {
  instance& copy = *wanted.copy;
  array_state& array = *wanted.array;
  binder_.memories()[wanted.user.index()].admit_visitor(bytes.size());
  residency_.add(array, copy, wanted.user.index(), holding::form::visit, bytes, wanted.room);
  // Earlier work elsewhere would pull the pages back.
  mover_.move_managed(array, copy, bytes, wanted.user, wanted.user,
                      users_of(array, copy, wanted.room));
  residency_.touch(copy, wanted.room, wanted.writes());
}

/// A visit elsewhere is ended only if the request covers it. Otherwise it stays, and the driver
/// brings the few pages that are touched.
void planner::bring_managed(const request& wanted) {
  instance& copy = *wanted.copy;
  const byte_range span = copy.memory.span_of(wanted.room);
  const bool is_on_device = wanted.user.is_device();
  for (holding* each : parts_in(copy, span)) {
    if (each->account == wanted.user.index()) {
      each->last_use = residency_.tick();
    } else if (each->last_use != residency_.tick() && contains(wanted.room, each->cells)) {
      end_visit(*each, !is_on_device);
    }
  }
  if (!is_on_device) return;

  const auto gaps_in = [&](byte_range within) {
    std::vector<byte_range> gaps;
    for (const holding* each : parts_in(copy, within)) {
      if (each->span.begin > within.begin) gaps.push_back({within.begin, each->span.begin});
      within.begin = each->span.end;
    }
    if (within.begin < within.end) gaps.push_back(within);
    return gaps;
  };
  if (gaps_in(span).empty()) return;
  const byte_range rounded{
      round_down(span.begin, visit_grain),
      std::min(round_up(span.end, visit_grain), copy.memory.span_of(copy.memory.box).end)};
  const bool rounds = rounded.size() <= binder_.memories()[wanted.user.index()].limit() / 16 &&
                      !is_exact(wanted.user.index());
  for (const byte_range& gap : gaps_in(rounds ? rounded : span)) begin_visit(wanted, gap);
}

}  // namespace placid::detail
