// A fill is only noted, and a copy is made by whichever rank owns its source. So neither moves data
// between ranks, or takes memory that a rank does not need.
#include "ranks/spread_actions.hpp"

#include "base/text.hpp"
#include "ranks/value_checks.hpp"
#include "submit/early_checks.hpp"

namespace placid::detail::across {

namespace {

const char* verb_of(const kept_action& action) {
  constexpr std::array verbs{"fill", "copy", "prefetch", "migrate", "discard"};
  return verbs[static_cast<std::size_t>(action.type)];
}

region cells_of(const access_data& access) {
  return access.whole ? access.array->spread->shape().bounds : access.cells;
}

indices extents_of(const region& cells) {
  return moved(cells, cells.lo, -1).hi;
}

/// The regions do not overlap.
void copy_apart(const rank_context& context, const access_data& from, const access_data& to) {
  const indices offset = moved(cells_of(to), cells_of(from).lo, -1).lo;
  std::vector<std::pair<region, whereabouts>> sources;
  from.array->spread->inspect(cells_of(from), [&](const whereabouts& each, const region& part) {
    sources.emplace_back(part, each);
  });
  std::map<const dealing*, std::shared_ptr<const dealing>> dealings{{nullptr, nullptr}};
  std::unordered_map<data_place, std::vector<region>> own;
  for (const auto& [part, old] : sources) {
    const bool is_own = !old.filling && (old.owner == context.all.self || old.owner == every_rank);
    const data_place& place = to.place.is_affine() ? old.place : to.place;
    if (is_own) own[place].push_back(part);
    if (!dealings.contains(old.dealt.get())) dealings[old.dealt.get()] = old.dealt->moved(offset);
    to.array->spread->note_write(moved(part, offset),
                                 {old.owner, is_own, dealings[old.dealt.get()], old.filling,
                                  is_own ? place : data_place::affine()});
  }
  for (auto& [place, boxes] : own) {
    for (const region& cells : canonical_boxes(std::move(boxes), from.array->spread->shape())) {
      const access_data source =
          placed_at(access_data(from.array, access_mode::read, cells), from.place);
      const access_data target =
          placed_at(access_data(to.array, access_mode::overwrite, moved(cells, offset)), place);
      context.submit_or_fail(
          "copy",
          [&] {
            context.core.submit({kept_action::kind::copy, {source, target}});
          },
          [&] { return std::vector{target}; });
    }
  }
}

void copy(const rank_context& context, const access_data& from, const access_data& to) {
  if (from.array != to.array || !overlap(cells_of(from), cells_of(to)))
    return copy_apart(context, from, to);
  const array_shape& shape = from.array->spread->shape();
  const auto between = context.core.make_array(
      {.element_bytes = shape.element_bytes, .rank = shape.rank, .bounds = shape.bounds});
  between->spread = std::make_shared<directory>(0, shape, false);
  copy_apart(context, from, {between, access_mode::overwrite, cells_of(from)});
  copy_apart(context, {between, access_mode::read, cells_of(from)}, to);
}

}  // namespace

region check_action(const rank_context& context, const kept_action& action, bool is_recorded) {
  early_checks checks(context.core, verb_of(action), {});
  std::vector<region> boxes;
  for (access_data each : action.accesses) {
    if (each.mode == access_mode::scratch) checks.refuse("cannot take scratch");
    checks.check_handle(each.array.get());
    // The engine of each rank checks a whole array's change alike, and a prefetch writes nothing.
    const bool is_timeless = is_recorded || action.type > kept_action::kind::prefetch ||
                             (action.type == kept_action::kind::prefetch && !is_reading(each.mode));
    if (action.type == kept_action::kind::prefetch) each.mode = access_mode::read;
    directory& map = context.directory_of(*each.array);
    boxes.push_back(checks.check_cells(each, nullptr, is_timeless ? nullptr : &map.written()));
  }
  if (extents_of(boxes.front()) != extents_of(boxes.back())) {
    checks.refuse(concat(
        "reads ", name_cells(*action.accesses.front().array->state, boxes.front()), " and writes ",
        name_cells(*action.accesses.back().array->state, boxes.back()), ", whose shapes differ"));
  }
  if (!is_recorded) checks.commit();
  return boxes.front();
}

stamp note_call(const rank_context& context, std::string_view verb, array_handle& array,
                const region& cells, fingerprint more) {
  const int rank = array.spread->shape().rank;
  return context.mail.note(more << verb << array.spread->number() << cells, [&] {
    return concat(verb, " of ", context.core.name_of(array),
                  rank > 0 ? ' ' + to_string(cells, rank) : "");
  });
}

void gather(const rank_context& context, const std::shared_ptr<array_handle>& array,
            const region& cells, const data_place& place, const stamp& call, copy_reason reason) {
  exchange messages(context);
  messages.set_reason(reason);
  messages.want(array, cells, every_rank, place);
  context.lower([&] { messages.submit(call); });
}

void submit_action(const rank_context& context, const kept_action& action) {
  const region cells = check_action(context, action, false);
  const access_data& first = action.accesses.front();
  const access_data& last = action.accesses.back();
  directory& map = *first.array->spread;
  const bool is_fill = action.type == kept_action::kind::fill;
  if (action.type == kept_action::kind::copy) compare_callers_cells(context, first.array, cells);
  const stamp call = note_call(context, verb_of(action), *first.array, cells,
                               (is_fill ? checksum_of(map, action.element) : fingerprint())
                                   << first.mode << last.array->spread->number() << cells_of(last));
  if (action.type == kept_action::kind::copy)
    return context.lower([&] { copy(context, first, last); });
  if (is_fill) {
    return map.note_write(
        cells, {.is_here = false,
                .filling = std::make_shared<const std::vector<std::byte>>(action.element)});
  }
  if (action.type == kept_action::kind::prefetch && is_reading(first.mode))
    gather(context, first.array, cells,
           first.place.is_device_auto() ? data_place::affine() : first.place, call);
  context.lower([&] { context.core.submit(action); });
  if (action.type == kept_action::kind::discard) map.clear();
}

}  // namespace placid::detail::across
