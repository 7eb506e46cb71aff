// The steps that finish a group's reductions and accumulations.
#include <algorithm>

#include "submit/group_admission.hpp"

namespace placid::detail {

namespace {

region line(index_t first, index_t end) {
  return {{first}, {end, 1, 1, 1}};
}

array_shape line_of(index_t length, const array_state& like) {
  return {line(0, length), {0, 1, 2, 3}, 1, like.shape.element_bytes};
}

}  // namespace

void group_admission::end_combining_step(const entry& each, const region& range,
                                         index_t iterations) {
  checks_.finish();
  group_.after.push_back({checks_.task_, &each.finisher->forms, &each.access, {range}});
  group_.after.back().task.iterations = iterations;
  group_.after.back().task.is_combining = true;
}

/// Where a part's one result goes: to the scalar itself if there is no other part.
void group_admission::add_result(entry& each, std::size_t which, memory affine) {
  const access_data& access = each.access;
  const place_id processor = checks_.task_.processor;
  if (parts_.size() == 1) {
    checks_.add(access, checks_.resolve(access.place, affine, access.array.get()), processor);
    return;
  }
  const array_state& scalar = *access.array->state;
  if (each.results == nullptr)
    each.results = &make_temporary(line_of(std::ssize(parts_), scalar), scalar.name);
  const auto cell = static_cast<index_t>(which);
  add_temporary(*each.results, access_mode::overwrite, line(cell, cell + 1), processor).room =
      each.results->shape.bounds;
}

void group_admission::add_reduction(entry& each, std::size_t which, memory affine) {
  const index_t shares = parts_[which].part.shares;
  const array_state& scalar = *each.access.array->state;
  array_state* output = each.outputs.emplace_back(
      shares == 1 ? nullptr : &make_temporary(line_of(shares, scalar), scalar.name));
  if (output == nullptr) return add_result(each, which, affine);
  add_temporary(*output, access_mode::overwrite, output->shape.bounds, checks_.task_.processor);
}

/// Each part's results are folded at its own place, and those of the parts at the first's.
void group_admission::admit_folds(entry& each) {
  for (std::size_t which = 0; which < parts_.size(); ++which) {
    array_state* output = each.outputs[which];
    if (output == nullptr) continue;
    const memory affine = begin_step(which);
    add_temporary(*output, access_mode::read, output->shape.bounds, checks_.task_.processor);
    add_result(each, which, affine);
    end_combining_step(each, output->shape.bounds, 1);
  }
  if (each.results == nullptr) return;
  const memory affine = begin_step(0);
  const place_id processor = checks_.task_.processor;
  add_temporary(*each.results, access_mode::read, each.results->shape.bounds, processor);
  checks_.add(each.access, checks_.resolve(each.access.place, affine, each.access.array.get()),
              processor);
  end_combining_step(each, each.results->shape.bounds, 1);
}

void group_admission::add_collection(entry& each, std::size_t which, memory affine) {
  const access_data& access = each.access;
  const array_state& array = *access.array->state;
  const place_id processor = checks_.task_.processor;
  std::vector<request>& requests = checks_.task_.requests;
  const region none{{}, {}};
  const region cells = each.rule ? each.hulls[which]
                                 : checks_.open_request(access, affine, processor, nullptr).cells;
  if (!each.rule) requests.pop_back();
  if (is_empty(cells)) {
    each.outputs.push_back(nullptr);
    checks_.add(access, affine, processor, &none);
    return;
  }
  const auto collect_in = [&](array_state& temporary) {
    request& made = add_temporary(temporary, access_mode::read_write, cells, processor);
    made.combines = access.combines;
    made.accumulates = true;
  };
  if (!each.rule && which > 0 && parts_[which - 1].place == parts_[which].place) {
    // The tiles of a place take turns at one.
    array_state* earlier = *std::find_if(each.outputs.rbegin(), each.outputs.rend(),
                                         [](auto* made) { return made != nullptr; });
    each.outputs.push_back(nullptr);
    return collect_in(*earlier);
  }
  array_shape shape = array.shape;
  shape.bounds = cells;
  array_state& output = *each.outputs.emplace_back(&make_temporary(shape, array.name));
  collect_in(output);

  step& filling = group_.before.emplace_back(step{.task = checks_.task_,
                                                  .source = each.finisher->identity(access),
                                                  .kind = step::action::fill});
  filling.task.requests.assign(1, requests.back());
  filling.task.requests.front().mode = access_mode::overwrite;
}

/// With a halo, a cell is merged by the part whose piece it is in, so that only the overlaps move.
/// A large region that every place has is dealt out, so that none receives all the copies.
box_map<std::optional<std::size_t>> group_admission::mergers_of(const entry& each) const {
  const array_shape& shape = each.access.array->state->shape;
  box_map<std::optional<std::size_t>> homes(shape.bounds, shape.rank, shape.order);
  const auto give = [&](const region& cells, std::size_t which) {
    if (!is_empty(cells))
      homes.update(cells, [&](auto& home, const region& /*part*/) { home = which; });
  };
  const index_t places = std::ssize(each.outputs) - std::ranges::count(each.outputs, nullptr);
  index_t dealt = 0;
  for (std::size_t which = 0; which < parts_.size(); ++which) {
    if (each.rule && !each.rule->is_function())
      give(intersection(parts_[which].part.range, shape.bounds), which);
    if (each.rule || each.outputs[which] == nullptr) continue;
    region band = each.outputs[which]->shape.bounds;
    if (shape.bytes_of(band) < mib || !each.access.place.is_affine()) break;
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
void group_admission::admit_merges(entry& each) {
  const access_data& access = each.access;
  const array_shape& shape = access.array->state->shape;
  if (access.array->state->is_empty) return;
  box_map<std::optional<std::size_t>> homes = mergers_of(each);
  for (std::size_t which = 0; which < parts_.size(); ++which) {
    array_state* output = each.outputs[which];
    if (output == nullptr) continue;
    for_each_wrap(
        output->shape.bounds, shape.bounds, [&](const region& cells, const wrap_counts& wraps) {
          homes.inspect(cells, [&](const std::optional<std::size_t>& home, const region& part) {
            const memory affine = begin_step(home.value_or(each.rule ? which : 0));
            const place_id processor = checks_.task_.processor;
            add_temporary(*output, access_mode::read, shifted(part, wraps, shape.bounds),
                          processor);
            checks_.add(access, checks_.resolve(access.place, affine, access.array.get()),
                        processor, &part);
            end_combining_step(each, part, volume(part));
          });
        });
  }
}

}  // namespace placid::detail
