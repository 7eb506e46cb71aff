// A fill is only noted, and a copy is made by whichever rank owns its source. So neither moves data
// between ranks, or takes memory that a rank does not need.
#include "ranks/spread_built_ins.hpp"

#include "call/call_kinds.hpp"
#include "caller/array_lifetimes.hpp"
#include "ranks/exchange.hpp"
#include "ranks/value_checks.hpp"
#include "submit/submit.hpp"

namespace placid::detail::across {

namespace {

region cells_of(const access_data& access) {
  return access.whole ? access.array->spread->shape().bounds : access.cells;
}

/// The regions do not overlap. If the source `is_everywhere`, each rank copies all of it.
void copy_apart(const rank_context& context, const access_data& from, const access_data& to,
                bool is_everywhere = false) {
  const indices offset = moved(cells_of(to), cells_of(from).lo, -1).lo;
  std::vector<std::pair<region, cell_owner>> sources;
  from.array->spread->inspect(cells_of(from), [&](const cell_owner& each, const region& part) {
    sources.emplace_back(part, is_everywhere ? cell_owner() : each);
  });
  std::map<const rank_partition*, std::shared_ptr<const rank_partition>> partitions{
      {nullptr, nullptr}};
  std::unordered_map<data_place, std::vector<region>> own;
  for (const auto& [part, old] : sources) {
    const bool is_own = !old.filling && (old.owner == context.all.self || old.owner == every_rank);
    const data_place& place = to.place.is_affine() ? old.place : to.place;
    if (is_own) own[place].push_back(part);
    if (!partitions.contains(old.owners.get()))
      partitions[old.owners.get()] = old.owners->moved(offset);
    to.array->spread->note_write(moved(part, offset),
                                 {old.owner, is_own, partitions[old.owners.get()], old.filling,
                                  is_own ? place : data_place::affine()});
  }
  for (auto& [place, boxes] : own) {
    const array_shape& shape = from.array->spread->shape();
    for (const region& cells : canonical_boxes(std::move(boxes), shape.rank, shape.order)) {
      const access_data source =
          placed_at(access_data(from.array, access_mode::read, cells), from.place);
      const access_data target =
          placed_at(access_data(to.array, access_mode::overwrite, moved(cells, offset)), place);
      context.submit_or_fail(
          "copy",
          [&] { submit(context.core, built_in_call(call_kind::copy, source, &target).view()); },
          [&] { return std::vector{target}; });
    }
  }
}

void copy(const rank_context& context, const access_data& from, const access_data& to,
          const call_stamp& call) {
  // A copy is made by boxes, so rows that via() has left on different ranks must come together.
  const bool gathers = from.array->spread->has_row_writers(cells_of(from));
  if (gathers) gather(context, from.array, cells_of(from), data_place::host(), call);
  if (from.array != to.array || !overlap(cells_of(from), cells_of(to)))
    return copy_apart(context, from, to, gathers);
  const array_shape& shape = from.array->spread->shape();
  const auto between = make_array(
      context.core,
      {.element_bytes = shape.element_bytes, .rank = shape.rank, .bounds = shape.bounds});
  between->spread = std::make_shared<directory>(0, shape, false);
  copy_apart(context, from, {between, access_mode::overwrite, cells_of(from)}, gathers);
  copy_apart(context, {between, access_mode::read, cells_of(from)}, to);
}

}  // namespace

void check_built_in(const rank_context& context, const call_view& call, bool is_recorded) {
  const session locked(context.core, session::within_step);
  locked.require_open();
  // Guards are local to a rank, so for a change of a whole array they are checked only when it is
  // submitted. A rank that then refuses the call tells the others.
  const bool is_timeless = is_recorded || traits_of(call.kind).changes_whole_array;
  locked->calls.lower(call, {.is_timeless = is_timeless, .is_for_all_ranks = true});
  call.for_each_access([&](const access_data& each) { context.directory_of(*each.array); });
  if (!is_timeless) locked->calls.builder.checks.commit();
}

void submit_built_in(const rank_context& context, const call_view& action) {
  check_built_in(context, action, false);
  const access_data& first = *action.arguments.front().first;
  const access_data& last = *action.arguments.back().first;
  const region cells = cells_of(first);
  directory& map = *first.array->spread;
  const bool is_fill = action.kind == call_kind::fill;
  if (action.kind == call_kind::copy) compare_callers_cells(context, first.array, cells);
  const call_stamp call =
      note_call(context, traits_of(action.kind).noun, *first.array, cells,
                (is_fill ? checksum_of(map, action.element) : fingerprint())
                    << first.mode << last.array->spread->number() << cells_of(last));
  if (action.kind == call_kind::copy)
    return context.carry_out([&] { copy(context, first, last, call); });
  if (is_fill) {
    return map.note_write(cells, {.is_here = false,
                                  .filling = std::make_shared<const std::vector<std::byte>>(
                                      action.element.begin(), action.element.end())});
  }
  if (action.kind == call_kind::prefetch && is_reading(first.mode))
    gather(context, first.array, cells,
           first.place.is_device_auto() ? data_place::affine() : first.place, call);
  context.carry_out([&] { submit(context.core, action); });
  if (action.kind == call_kind::discard) map.clear();
}

}  // namespace placid::detail::across
