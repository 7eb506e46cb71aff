// A copy without a place has a step for each box of its source that is in one copy.
#include "lower/copy_lowering.hpp"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.hpp"
#include "memory/block_pool.hpp"

namespace placid::detail {

namespace {

/// A source in more boxes than this goes to the place that has most of it.
constexpr std::size_t most_copied_boxes = 4096;

/// A halo is valid at two places, but belongs to the one that wrote it.
const instance* holder_of(const cell& held, bool is_for_host) {
  const replica* best = nullptr;
  for (const replica& each : held.replicas) {
    if (!each.valid || each.copy->is_ghost()) continue;
    const auto rank = [&](const replica& of) {
      return std::pair(of.copy->place.is_device() != is_for_host, of.is_original);
    };
    if (best == nullptr || rank(each) > rank(*best)) best = &each;
  }
  return best != nullptr ? best->copy : nullptr;
}

/// Evictions decide where a source is, so a budget there must not refuse the copy. One that
/// `overlaps` its source needs a buffer too.
resolved_place with_room(const fit_check& budgets, resolved_place holder, std::size_t bytes,
                         bool overlaps) {
  const std::size_t needed = (overlaps ? 3 : 2) * round_up(bytes, block_alignment);
  const bool stays = holder.space != nullptr || needed <= budgets.limit_at(holder.place);
  return stays ? holder : resolved_place{place_id::host()};
}

}  // namespace

void add_copy(step_builder& builder, const access_data& from, resolved_place source,
              const access_data& to, resolved_place target, const std::array<region, 2>* cells) {
  if (!builder.machine.linked(source.place, target.place)) source = {target.place};
  builder.run_on(target.place.is_device() ? target.place : source.place.processor());
  const request read = builder.add(
      from, source, source.place.is_device() ? builder.current().processor : place_id::host(),
      cells != nullptr ? &cells->front() : nullptr);
  request& written = builder.add(to, target, target.place.processor(),
                                 cells != nullptr ? &cells->back() : nullptr);
  written.mode = setting_all(to.mode);
  builder.checks.check_same_shape(read, written);
  if (read.array == written.array && read.is_beside(written) &&
      overlap(read.cells, written.cells)) {
    builder.add({read.array->shape.element_bytes, moved(read.cells, read.cells.lo, -1)},
                {target.place}, target.place.processor());
  }
  builder.finish_step();
}

/// If the copy must stay `is_whole`, its one part is where most of the cells are.
void copy_lowering::find_parts(array_state& array, const region& cells, bool is_whole,
                               bool is_for_host) {
  parts_.clear();
  fillings_.clear();
  if (is_empty(cells)) return parts_.push_back({nullptr, nullptr, {cells}});
  const bool sees_fillings = builder_.checks.mode().is_planned_next;
  array.cells().inspect(cells, [&](const cell& each, const region& box) {
    const part found = each.filling && sees_fillings ? part{each.filling.get(), nullptr}
                                                     : part{nullptr, holder_of(each, is_for_host)};
    auto known = std::ranges::find_if(parts_, [&](const part& other) {
      return other.filling == found.filling && other.holder == found.holder;
    });
    if (known == parts_.end()) {
      known = parts_.insert(known, found);
      fillings_.push_back(each.filling);
    }
    known->boxes.push_back(box);
  });
  std::size_t boxes = 0;
  for (part& each : parts_) {
    coalesce(each.boxes);
    boxes += each.boxes.size();
  }
  if (boxes == 1 || (!is_whole && boxes <= most_copied_boxes)) return;
  const auto size_of = [](const part& each) {
    return std::transform_reduce(each.boxes.begin(), each.boxes.end(), index_t{0}, std::plus{},
                                 volume);
  };
  parts_ = {{nullptr, std::ranges::max_element(parts_, {}, size_of)->holder, {cells}}};
}

work& copy_lowering::lower(const access_data& from, const access_data& to) {
  const place_id otherwise = builder_.current().processor;
  const request read = builder_.add_without_memory(from);
  const request written = builder_.add_without_memory(to);
  builder_.checks.check_same_shape(read, written);
  const bool overlaps = read.array == written.array && overlap(read.cells, written.cells);
  const bool is_for_host = to.place.is_host();
  find_parts(*read.array, read.cells, overlaps, is_for_host);

  lowered_.clear();
  phase& all = lowered_.add_phase(false);
  const indices offset = moved(written.cells, read.cells.lo, -1).lo;
  for (const part& each : parts_) {
    resolved_place where{each.holder != nullptr ? each.holder->place : otherwise};
    if (each.holder != nullptr && !each.holder->space.is_invalid())
      where.space = &lowered_.spaces.emplace_back(each.holder->space);
    // A composite's partitioner may not suit another array.
    const bool fits_target = where.space == nullptr || where.space->is_extension() ||
                             read.array->shape.bounds == written.array->shape.bounds;
    for (const region& box : each.boxes) {
      const std::array cells{box, moved(box, offset)};
      step& made = builder_.begin_step(all.steps.next());
      made.kind = each.filling != nullptr ? step::action::note_fill : step::action::copy;
      if (each.filling != nullptr) {
        made.source = each.filling->data();
        builder_.run_on(otherwise);
        builder_.add_without_memory(to, &cells.back()).mode = access_mode::overwrite;
        builder_.add_without_memory(from, &cells.front());
        continue;
      }
      const resolved_place at =
          with_room(builder_.budgets, where, read.array->shape.bytes_of(box), overlaps);
      const resolved_place beside = fits_target ? at : resolved_place{at.place};
      add_copy(builder_, from, at, to, is_for_host ? resolved_place{otherwise} : beside, &cells);
      if (is_for_host) made.requests[1].room = written.cells;  // one copy takes all the parts
    }
  }
  return lowered_;
}

}  // namespace placid::detail
