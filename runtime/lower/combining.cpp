// The temporaries and steps that finish a call's reductions and accumulations.
#include <algorithm>

#include "lower/split_call.hpp"

namespace placid::detail {

namespace {

array_shape line_of(index_t length, const array_state& like) {
  return {line(0, length), {0, 1, 2, 3}, 1, like.shape.element_bytes};
}

/// Where a part's one result goes: to the scalar itself if there is no other part.
void add_result(split_call& split, split_access& each, std::size_t which, resolved_place affine) {
  if (split.parts.size() == 1)
    return void(split.builder.add_at_own_place(*each.use->access, affine));
  const array_state& scalar = *each.use->array().state;
  if (each.results == nullptr)
    each.results = &split.make_temporary(line_of(std::ssize(split.parts), scalar), scalar.name);
  const auto cell = static_cast<index_t>(which);
  split.add_temporary(*each.results, access_mode::overwrite, line(cell, cell + 1)).room =
      each.results->shape.bounds;
}

/// Each part's results are folded at its own place, and those of the parts at the first's.
void lower_folds(split_call& split, split_access& each) {
  const auto begin_fold = [&](array_state& results, std::size_t which) {
    const resolved_place affine =
        begin_combining(split, each, split.place_of(which), results.shape.bounds, 1);
    split.add_temporary(results, access_mode::read, results.shape.bounds);
    return affine;
  };
  for (std::size_t which = 0; which < split.parts.size(); ++which) {
    if (each.outputs[which] == nullptr) continue;
    add_result(split, each, which, begin_fold(*each.outputs[which], which));
    split.builder.finish_step();
  }
  if (each.results == nullptr) return;
  split.builder.add_at_own_place(*each.use->access, begin_fold(*each.results, 0));
  split.builder.finish_step();
}

/// With a halo, a cell is merged by the part whose piece it is in, so that only the overlaps move.
/// A large region that every place has is dealt out, so that none receives all the copies.
box_map<std::optional<std::size_t>> mergers_of(const split_call& split, const split_access& each) {
  const array_shape& shape = each.use->array().state->shape;
  box_map<std::optional<std::size_t>> homes(shape.bounds, shape.rank, shape.order);
  const auto give = [&](const region& cells, std::size_t which) {
    if (!is_empty(cells)) homes.assign(cells, which);
  };
  const index_t places = std::ssize(each.outputs) - std::ranges::count(each.outputs, nullptr);
  index_t dealt = 0;
  for (std::size_t which = 0; which < split.parts.size(); ++which) {
    if (each.use->rule && !each.use->rule->is_looked_up())
      give(intersection(each.use->rule->piece_for(split.parts[which].part.range), shape.bounds),
           which);
    if (each.use->rule || each.outputs[which] == nullptr) continue;
    region band = each.outputs[which]->shape.bounds;
    if (shape.bytes_of(band) < mib || !each.use->access->place.is_affine()) break;
    const int d = shape.order.front();
    const index_t length = divide_up(extent(band, d), places);
    band.lo[d] += length * dealt++;
    band.hi[d] = std::min(band.hi[d], band.lo[d] + length);
    give(band, which);
  }
  return homes;
}

/// Other cells of a relative region are merged where they were collected, and the rest by the
/// first part.
void lower_merges(split_call& split, split_access& each) {
  const array_state& array = *each.use->array().state;
  const region& bounds = array.shape.bounds;
  if (array.is_empty) return;
  box_map<std::optional<std::size_t>> homes = mergers_of(split, each);
  for (std::size_t which = 0; which < split.parts.size(); ++which) {
    array_state* output = each.outputs[which];
    if (output == nullptr) continue;
    for_each_wrap(output->shape.bounds, bounds, [&](const region& cells, const wrap_counts& wraps) {
      homes.inspect(cells, [&](const std::optional<std::size_t>& home, const region& part) {
        const resolved_place affine =
            begin_combining(split, each, split.place_of(home.value_or(each.use->rule ? which : 0)),
                            part, volume(part));
        split.add_temporary(*output, access_mode::read, shifted(part, wraps, bounds));
        split.builder.add_at_own_place(*each.use->access, affine, &part);
        split.add_empty_list();
        split.builder.finish_step();
      });
    });
  }
}

}  // namespace

resolved_place begin_combining(split_call& split, const split_access& each, const exec_place& place,
                               const region& range, index_t iterations) {
  step& made = split.add_step(combining_phase);
  const resolved_place affine = split.begin_step(made, place);
  made.is_combining = true;
  made.iterations = iterations;
  made.forms = &each.use->finisher->forms;
  made.source = each.use->access;
  made.part = {range};
  return affine;
}

void add_reduction(split_call& split, split_access& each, std::size_t which,
                   resolved_place affine) {
  const index_t shares = split.parts[which].part.shares;
  const array_state& scalar = *each.use->array().state;
  array_state* output = each.outputs.emplace_back(
      shares == 1 ? nullptr : &split.make_temporary(line_of(shares, scalar), scalar.name));
  if (output == nullptr) return add_result(split, each, which, affine);
  split.add_temporary(*output, access_mode::overwrite, output->shape.bounds);
}

void add_collection(split_call& split, split_access& each, std::size_t which,
                    resolved_place affine) {
  const access_use& use = *each.use;
  const access_data& access = *use.access;
  const array_state& array = *access.array->state;
  step& part = split.builder.current();
  const region none{{}, {}};
  const region cells = use.rule ? use.hulls[which]
                                : split.builder.open_request(access, affine, part.processor).cells;
  if (!use.rule) part.requests.pop_back();
  if (is_empty(cells)) {
    each.outputs.push_back(nullptr);
    split.builder.add(access, affine, part.processor, &none);
    return;
  }
  const auto collect_in = [&](array_state& temporary) {
    request& made = split.add_temporary(temporary, access_mode::read_write, cells);
    made.combines = access.combines;
    made.accumulates = true;
  };
  if (!use.rule && which > 0 && split.parts[which - 1].place == split.parts[which].place) {
    // The tiles of a place take turns at one.
    array_state* earlier = *std::find_if(each.outputs.rbegin(), each.outputs.rend(),
                                         [](auto* made) { return made != nullptr; });
    each.outputs.push_back(nullptr);
    return collect_in(*earlier);
  }
  array_shape shape = array.shape;
  shape.bounds = cells;
  array_state& output = *each.outputs.emplace_back(&split.make_temporary(shape, array.name));
  collect_in(output);

  step& filling = split.add_step(setup_phase) = part;
  filling.kind = step::action::fill;
  filling.source = use.finisher->identity(access);
  filling.requests.assign(1, part.requests.back());
  filling.requests.front().mode = access_mode::overwrite;
}

void lower_combining(split_call& split, split_access& each) {
  if (each.way == split_access::treatment::reduced) lower_folds(split, each);
  if (each.way == split_access::treatment::collected) lower_merges(split, each);
}

}  // namespace placid::detail
