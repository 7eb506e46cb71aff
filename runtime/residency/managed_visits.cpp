// Begins and ends the visits of managed memory.
#include "residency/managed_visits.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"

namespace placid::detail {

namespace {

/// Visits are rounded to this where there is room, so that a sliding window makes few.
constexpr std::size_t visit_grain = 64 * kib;

void begin_visit(instance_store& store, const request& wanted, byte_range bytes) {
  instance& copy = *wanted.copy;
  array_state& array = *wanted.array;
  store.accounts[wanted.user.index()].admit_visitor(bytes.size());
  store.index.add(array, copy, wanted.user.index(), evictable::form::visit, bytes, wanted.room);
  // Earlier work elsewhere would pull the pages back.
  store.transfers.move_managed(array, copy, bytes, wanted.user, wanted.user,
                               array.users_of(copy, wanted.room));
  store.index.touch(copy, wanted.room, wanted.writes());
}

}  // namespace

void end_visit(instance_store& store, evictable& visit, bool goes_home) {
  instance& copy = *visit.copy;
  place_memory& memory = store.accounts[visit.account];
  std::vector<op_ref> users = visit.array->users_of(copy, visit.cells);
  if (goes_home) {
    store.transfers.move_managed(*visit.array, copy, visit.span, memory.place(), place_id::host(),
                                 users);
    users.assign(1, copy.last_move);
  }
  memory.dismiss_visitor(visit.span.size(), std::move(users));
  store.index.remove(visit);
}

/// A visit elsewhere is ended only if the request covers it. Otherwise it stays, and the driver
/// brings the few pages that are touched.
void bring_managed(instance_store& store, const request& wanted, bool is_exact) {
  instance& copy = *wanted.copy;
  const byte_range span = copy.memory.span_of(wanted.room);
  const bool is_on_device = wanted.user.is_device();
  for (evictable* each : parts_in(copy, span)) {
    if (each->account == wanted.user.index()) {
      each->last_use = store.index.tick();
    } else if (each->last_use != store.index.tick() && contains(wanted.room, each->cells)) {
      end_visit(store, *each, !is_on_device);
    }
  }
  if (!is_on_device) return;

  const auto gaps_in = [&](byte_range within) {
    std::vector<byte_range> gaps;
    for (const evictable* each : parts_in(copy, within)) {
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
  const bool rounds =
      rounded.size() <= store.accounts[wanted.user.index()].limit() / 16 && !is_exact;
  for (const byte_range& gap : gaps_in(rounds ? rounded : span)) begin_visit(store, wanted, gap);
}

}  // namespace placid::detail
