// Finds each row's home, and lowers the fill, the packing and the merging of the ghosts' sums.
#include "lower/ghost_sums.hpp"

#include "coherence/row_holders.hpp"
#include "lower/indirect_requests.hpp"
#include "lower/split_call.hpp"

namespace placid::detail {

namespace {

/// These steps are small, and the parts wait for them. So they must not queue behind other parts.
void make_urgent(step& helper) {
  helper.priority = std::max(helper.priority, 1);
}

step& begin_helper(split_call& split, const exec_place& place, loop_phase phase,
                   step::action kind) {
  step& made = split.add_step(phase);
  split.begin_step(made, place);
  made.kind = kind;
  made.is_combining = true;
  make_urgent(made);
  return made;
}

/// A recording repeats a round unplanned only if it ends as the one before it did. That is not sure
/// while homes still move, so then the call is irregular.
void note_homes(step_builder& builder, const named_rows& named, std::uint64_t array,
                std::uint64_t hash) {
  constexpr std::size_t most_arrays = 64;
  auto& known = named.last_homes;
  if (known.size() > most_arrays) known.clear();
  auto last = std::ranges::find(known, array, [](const auto& each) { return each.first; });
  if (last == known.end()) last = known.insert(last, {array, ~hash});
  if (std::exchange(last->second, hash) != hash) builder.note_irregular_call();
}

}  // namespace

void ghost_sums::find_sites(split_call& split) {
  step_builder& builder = split.builder;
  const access_data affine_access(first_->use->access->array, access_mode::read_write);
  const region none{{}, {}};
  sites_.clear();
  site_of_.clear();
  for (const exec_place& place : split.places) {
    const resolved_place affine = split.begin_step(builder.begin_spare_step(), place);
    const request& here = builder.add(affine_access, affine, builder.current().processor, &none);
    auto found =
        std::ranges::find_if(sites_, [&](const site& each) { return each.whole.is_beside(here); });
    if (found == sites_.end()) found = sites_.insert(found, {.place = &place, .whole = here});
    site_of_.push_back(found - sites_.begin());
  }
  for (const placed_part& at : split.parts) {
    row_set& named = sites_[site_of_[at.place]].named;
    for (const split_access& each : split.accesses) {
      if (each.sums == this) named = named | each.use->rows_of(at.part.range);
    }
  }
}

/// Any homes give the right values, so it does no harm that calls may be waiting to be planned.
void ghost_sums::find_homes(split_call& split) {
  array_handle& array = first_->use->array();
  row_set left;
  for (const site& each : sites_) left = left | each.named;
  const row_set all = left;
  for (site& each : sites_) {
    const request& at = each.whole;
    each.home =
        left & rows_held(*array.state, all, &held_rows::original,
                         [&](const instance& copy) { return copy.is_at(at.place, at.space); });
    left = left - each.home;
  }
  std::uint64_t hash = 0;
  for (site& each : sites_) {
    each.home = each.home | (left & each.named);
    left = left - each.named;
    hash = scrambled(hash + each.home.id());
  }
  if (split.builder.checks.mode().is_planned_next)
    note_homes(split.builder, *first_->use->rule->via(), array.identity, hash);
}

void ghost_sums::prepare(split_call& split, site& at) const {
  const access_use& use = *first_->use;
  const array_state& array = *use.array().state;
  const void* identity = use.finisher->identity(*use.access);
  if (!is_in_place_) {
    if (!at.named) return;
    array_shape shape = array.shape;
    shape.bounds = with_rows(shape.bounds, array.slowest(), at.named.hull());
    at.temporary = &split.make_temporary(shape, array.name);
    begin_helper(split, *at.place, setup_phase, step::action::fill).source = identity;
    at.whole = split.add_temporary(*at.temporary, access_mode::overwrite, shape.bounds);
    return;
  }
  const row_set room = at.named | at.home;
  if (!room) return;
  const resolved_place affine = split.begin_step(split.builder.begin_spare_step(), *at.place);
  at.whole =
      add_rows(split.builder, split.lowered, *use.access, affine, array.shape.bounds, room, room);
  // Their values may be only where their memory is about to take sums.
  if (const row_set others = at.home - at.named) {
    step& fetching = begin_helper(split, *at.place, parts_phase, step::action::prefetch);
    fetching.requests.push_back(for_rows(split.lowered, at.whole, others, request_role::cells));
    fetching.requests.back().mode = access_mode::read;
  }
  if (const row_set ghosts = at.named - at.home) {
    step& filling = begin_helper(split, *at.place, parts_phase, step::action::fill);
    filling.source = identity;
    filling.requests.push_back(for_rows(split.lowered, at.whole, ghosts, request_role::sums));
    filling.requests.back().mode = access_mode::overwrite;
    add_list(split.builder, filling, ghosts);
  }
}

void ghost_sums::begin(split_call& split, split_access& first) {
  first_ = &first;
  const access_data& access = *first.use->access;
  const auto is_alike = [&](const split_access& each) {
    return each.way == split_access::treatment::summed && each.use->access->place.is_affine() &&
           each.use->access->combines == access.combines;
  };
  const auto is_its = [&](const split_access& each) {
    return each.use->access->array == access.array;
  };
  is_in_place_ = std::ranges::all_of(
      split.accesses, [&](const split_access& each) { return !is_its(each) || is_alike(each); });
  for (split_access& each : split.accesses) {
    if (&each == &first || (is_in_place_ && is_its(each))) each.sums = this;
  }
  find_sites(split);
  find_homes(split);
  for (site& each : sites_) prepare(split, each);
}

void ghost_sums::add_view(split_call& split, const split_access& each, std::size_t which,
                          resolved_place affine) const {
  const site& at = sites_[site_of_[split.parts[which].place]];
  const row_set rows = each.use->rows_of(split.parts[which].part.range);
  // This checks the rows, and stands as the view if there are none.
  request& made = add_rows(split.builder, split.lowered, *each.use->access, affine,
                           each.use->array().state->shape.bounds, rows, rows);
  if (made.is_empty) return;
  made = for_rows(split.lowered, at.whole, rows, request_role::view);
  made.mode = access_mode::read_write;
  made.combines = each.use->access->combines;
  made.accumulates = true;
}

row_set ghost_sums::ghosts_of(std::size_t place) const {
  return sites_[site_of_[place]].named - sites_[site_of_[place]].home;
}

void ghost_sums::add_cells(split_call& split, step& to, request shown, std::size_t place,
                           const row_set& rows) const {
  if (!is_in_place_) {
    shown.named = nullptr;
    shown.role = request_role::cells;
    return to.requests.push_back(shown);
  }
  const row_set& home = sites_[site_of_[place]].home;
  if (const row_set own = rows & home)
    to.requests.push_back(for_rows(split.lowered, shown, own, request_role::cells));
  if (const row_set ghosts = rows - home)
    to.requests.push_back(for_rows(split.lowered, shown, ghosts, request_role::sums));
}

/// Sums are packed in the parts' own phase, since nothing else keeps their memory from being
/// evicted.
void ghost_sums::send(split_call& split, const site& from, const site& to) const {
  const row_set rows = from.named & to.home;
  if (!rows || (is_in_place_ && &from == &to)) return;
  const access_use& use = *first_->use;
  const array_state& array = *use.array().state;
  const int d = array.slowest();
  array_shape shape = array.shape;
  shape.bounds = with_rows(shape.bounds, d, {rows.hull().lo, rows.hull().lo + rows.size()});
  array_state& packed = split.make_temporary(shape, array.name);

  step& packing = begin_helper(split, *from.place, is_in_place_ ? parts_phase : combining_phase,
                               step::action::gather);
  packing.requests.push_back(for_rows(split.lowered, from.whole, rows,
                                      is_in_place_ ? request_role::sums : request_role::cells));
  packing.requests.back().mode = access_mode::read;
  // Over a link they are packed straight into the home's memory, which saves a transfer.
  const place_id here = from.whole.place;
  const place_id home = to.whole.place;
  const bool is_linked = here.is_device() && home.is_device() &&
                         split.builder.machine.linked(here, home) && !split.builder.has_allocators;
  split.add_temporary(packed, access_mode::overwrite, shape.bounds,
                      is_linked ? home : packing.processor);
  add_list(split.builder, packing, rows);

  const resolved_place affine =
      begin_combining(split, *first_, *to.place, shape.bounds, volume(shape.bounds));
  step& merging = split.builder.current();
  make_urgent(merging);
  merging.part.listed_dimension = d;
  split.add_temporary(packed, access_mode::read, shape.bounds);
  add_rows(split.builder, split.lowered, *use.access,
           split.builder.places.resolve(use.access->place, affine, &use.array()),
           array.shape.bounds, rows, is_in_place_ ? to.named | to.home : to.home);
  add_list(split.builder, merging, rows);
  split.lowered.named.push_back({rows});  // a request for one run of rows does not keep its set
  split.builder.finish_step();
}

void ghost_sums::finish(split_call& split) const {
  for (const site& from : sites_) {
    for (const site& to : sites_) send(split, from, to);
  }
}

}  // namespace placid::detail
