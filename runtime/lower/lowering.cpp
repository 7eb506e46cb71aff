// How each kind of call becomes steps. A new kind of call starts in lower().
#include "lower/lowering.hpp"

#include "call/call_kinds.hpp"
#include "lower/indirect_requests.hpp"

namespace placid::detail {

namespace {

/// Whether noting a fill's value may cost less than writing it. The note is larger than a scalar,
/// and without devices it can spare no transfer either.
bool pays_to_note(const access_data& filled, const topology& machine) {
  const array_state& array = *filled.array->state;
  if (machine.device_count() == 0 && array.shape.rank == 0) return false;
  return filled.whole || !array.fillings.is_full();
}

}  // namespace

/// A call that is not divided into parts is one step.
[[gnu::always_inline]] inline step& lowering::begin_only_step(const call_view& call,
                                                              step::action kind) {
  if (plain_.only_step == nullptr) plain_.only_step = &plain_.add_phase(false).steps.next();
  plain_.counts_as_task = traits_of(call.kind).counts_as_task;
  step& made = builder.begin_step(*plain_.only_step, call.priority);
  made.kind = kind;
  return made;
}

[[gnu::always_inline]] inline void lowering::lower_plain(const call_view& call) {
  step& made = begin_only_step(call, step::action::run);
  const resolved_place affine = builder.run_at(call.place, *call.forms, affine_);
  made.forms = call.forms;
  made.source = call.body;
  made.origin = call.keeps_body ? step::body_origin::copied : step::body_origin::moved;
  if (call.kind == call_kind::loop) {
    if (!is_countable(call.range))
      builder.checks.refuse("has more iterations than index_t can count");
    made.iterations = volume(call.range);
    if (call.keeps_body) {
      made.origin = step::body_origin::copied_for_part;
      made.part = {call.range};
    }
  }
  const place_id processor = made.processor;
  for (const argument& list : call.arguments) {
    if (list.counted) [[unlikely]] {
      made.arguments = call.arguments;
      made.requests.reserve(made.requests.size() + list.count);
    }
    for (const access_data& access : list.accesses()) {
      if (access.place.is_affine()) {
        builder.add(access, affine, processor);
      } else {
        add_elsewhere(call, access, affine);
      }
    }
  }
}

work& lowering::lower(const call_view& call, check_mode mode) {
  builder.begin_call(traits_of(call.kind).noun, call.name, mode);
  switch (call.kind) {
    case call_kind::task:
    case call_kind::loop:
      if (call.is_split()) return grids_.lower(call);
      lower_plain(call);
      break;
    case call_kind::fill:
      return lower_fill(call, *call.arguments[0].first);
    case call_kind::copy:
      return lower_copy(call, *call.arguments[0].first, *call.arguments[1].first);
    case call_kind::prefetch:
      lower_prefetch(call, *call.arguments[0].first);
      break;
    case call_kind::migrate:
      lower_migration(call, *call.arguments[0].first);
      break;
    case call_kind::discard:
      lower_discard(call, *call.arguments[0].first);
      break;
    case call_kind::drop:
      lower_drop(call, *call.arguments[0].first);
  }
  builder.finish_step();
  return plain_;
}

std::span<const placed_part> lowering::parts_of(const call_view& call) {
  builder.checks.begin(traits_of(call.kind).noun, call.name, {.has_unread_indices = true}, nullptr);
  return grids_.parts_of(call);
}

work& lowering::lower_slices(const call_view& call, const loop_cut& cut) {
  builder.begin_call(traits_of(call.kind).noun, call.name, {.is_timeless = true});
  return grids_.lower_slices(call, cut);
}

void lowering::add_elsewhere(const call_view& call, const access_data& access,
                             resolved_place affine) {
  const resolved_place where = builder.places.resolve(access.place, affine, access.array.get());
  if (const row_set rows = given_rows(access))
    return void(add_rows(builder, plain_, access, where, access.cells, rows, rows));
  builder.add(access, where, (call.forms->is_message ? where : affine).place.processor());
}

/// The place of a built-in's access. Once a place has been chosen, device_auto() means that.
resolved_place lowering::place_of(const call_view& call, const access_data& access,
                                  resolved_place otherwise) {
  if (access.mode == access_mode::scratch) builder.checks.refuse("cannot take scratch");
  if (access.place.is_device_auto() && !call.place.is_device_auto())
    return {place_id::device(device_ordinal(call.place))};
  const bool names_array = call.kind == call_kind::prefetch || call.kind == call_kind::migrate;
  return builder.places.resolve(access.place, otherwise,
                                names_array ? access.array.get() : nullptr);
}

/// A built-in with one access runs where that is. Returns its place.
resolved_place lowering::run_beside(const call_view& call, const access_data& access) {
  const resolved_place where = place_of(call, access, {builder.places.default_processor()});
  builder.current().processor = where.place.processor();
  return where;
}

/// An rw() must pass on what has spoiled its cells, which takes an operation.
bool lowering::may_divide(const access_data& written) const {
  return !is_reading(written.mode) && !builder.checks.mode().is_for_graph;
}

work& lowering::lower_fill(const call_view& call, const access_data& to) {
  step& made = begin_only_step(call, step::action::fill);
  made.source = call.element.data();
  const resolved_place where = run_beside(call, to);
  builder.run_on(made.processor);
  builder.checks.check_handle(to.array.get());
  if (const row_set rows = given_rows(to)) {
    add_rows(builder, plain_, to, where, to.cells, rows, rows);
    add_list(builder, made, rows);
  } else if (may_choose_places(to) && pays_to_note(to, builder.machine)) {
    made.kind = step::action::note_fill;
    builder.add_without_memory(to).mode = access_mode::overwrite;
    return plain_;
  } else {
    builder.add(to, where, made.processor).mode = setting_all(to.mode);
  }
  builder.finish_step();
  return plain_;
}

work& lowering::lower_copy(const call_view& call, const access_data& from, const access_data& to) {
  begin_only_step(call, step::action::copy);
  // A side that names no place follows the other.
  const resolved_place source = place_of(call, from, {run_beside(call, to).place.processor()});
  const resolved_place target = place_of(call, to, {source.place.processor()});
  const check_mode& mode = builder.checks.mode();
  const bool is_download = to.place.is_host() && from.array != to.array && may_divide(to);
  if (from.place.is_affine() && (may_choose_places(to) || is_download) && !mode.is_timeless &&
      !mode.is_for_all_ranks) {
    builder.run_on(target.place);
    return copies_.lower(from, to);
  }
  add_copy(builder, from, source, to, target);
  return plain_;
}

void lowering::lower_prefetch(const call_view& call, const access_data& access) {
  step& made = begin_only_step(call, step::action::prefetch);
  made.fetches_for = transfer_reason::prefetch;
  const resolved_place where = run_beside(call, access);
  // It changes no value, so it conflicts with a guard only as a read does.
  access_data reading = access;
  reading.mode = access_mode::read;
  request& wanted = builder.open_request(reading, where, made.processor);
  if (!is_reading(access.mode)) wanted.mode = access_mode::scratch;
  builder.checks.check_cells(wanted, *access.array);
  builder.settle(wanted, where.space);
}

/// One request for each box that has been written, after an empty one that names the array.
void lowering::lower_migration(const call_view& call, const access_data& all) {
  builder.checks.check_change(all.array.get());
  step& made = begin_only_step(call, step::action::migrate);
  made.fetches_for = transfer_reason::migration;
  const resolved_place where = run_beside(call, all);
  const region none{{}, {}};
  const array_state& array = *builder.add(all, where, made.processor, &none).array;
  if (array.is_empty) return;
  for (const region& cells : all.array->written.boxes_within(array.shape.bounds))
    builder.add(all, where, made.processor, &cells);
}

void lowering::lower_discard(const call_view& call, const access_data& all) {
  builder.checks.check_change(all.array.get());
  builder.checks.note_discard(*all.array);
  step& made = begin_only_step(call, step::action::discard);
  made.processor = place_id::host();
  made.requests.emplace_back(all.array->state.get(), all.mode, region{{}, {}}, made.processor,
                             made.processor);
}

void lowering::lower_drop(const call_view& call, const access_data& all) {
  begin_only_step(call, step::action::drop);
  builder.run_on(place_id::host());
  builder.add_without_memory(all);
}

step& lowering::lower_acquire(const access_data& access, const guard_state* own, check_mode mode) {
  builder.begin_call("acquire", {}, mode, own);
  step& made = builder.begin_spare_step();
  made.fetches_for = transfer_reason::acquire;
  made.processor = own != nullptr ? own->way.order.device : place_id::host();
  if (access.mode == access_mode::scratch) builder.checks.refuse("cannot take scratch");
  const resolved_place where = builder.places.resolve(access.place, {made.processor});
  // A stream serves every logical device of its GPU.
  if (made.processor.is_device() &&
      builder.machine.location_of(where.place) == builder.machine.location_of(made.processor))
    made.processor = where.place;
  builder.add(access, where, made.processor);
  builder.finish_step();
  return made;
}

void lowering::check_change(const char* verb, const array_handle* array) {
  builder.begin_call(verb, verb);
  builder.checks.check_change(array);
}

}  // namespace placid::detail
