// A group's writes: those of different parts are apart, or else go to one copy.
#include <algorithm>

#include "base/text.hpp"
#include "geometry/claims.hpp"
#include "submit/group_admission.hpp"

namespace placid::detail {

void group_admission::check_apart(std::span<const entry* const> writes) {
  const array_state& array = *writes.front()->access.array->state;
  const region& bounds = array.shape.bounds;
  claims writers(bounds, array.shape.rank, array.shape.order);
  for (std::size_t which = 0; which < parts_.size(); ++which) {
    const auto clash = [&](std::size_t earlier, const region& part) {
      checks_.refuse(concat("writes ", name_cells(array, part), " from two places, ",
                            place_of(earlier).to_string(), " and ", place_of(which).to_string()));
    };
    const auto claim = [&](const region& cells) {
      if (overlap(cells, bounds)) writers.add(which, intersection(cells, bounds), clash);
    };
    for (const entry* each : writes) {
      if (each->rule) {
        each->rule->for_each_box(parts_[which].part.range, each->hulls[which], claim);
      } else {
        claim(each->access.whole ? bounds : each->access.cells);
      }
    }
  }
}

void group_admission::check_writes_are_apart() {
  const auto is_shared = [](const entry* each) { return each->way == entry::treatment::shared; };
  const auto is_piece = [](const entry* each) { return each->rule && each->rule->is_piece(); };
  std::vector<const entry*> writes;
  for (const entry& each : entries_) {
    const bool is_relative = each.way == entry::treatment::relative;
    if (each.access.mode != access_mode::read && (is_relative || is_shared(&each)))
      writes.push_back(&each);
  }
  for (auto first = writes.begin(); first != writes.end();) {
    const auto is_its = [array = (*first)->access.array.get()](const entry* each) {
      return each->access.array.get() == array;
    };
    const std::span of_one_array(first, std::partition(first, writes.end(), is_its));
    if (!std::ranges::all_of(of_one_array, is_piece) &&
        !std::ranges::all_of(of_one_array, is_shared))
      check_apart(of_one_array);
    first += std::ssize(of_one_array);
  }
}

void group_admission::admit_shared_writes() {
  const auto is_shared = [](const entry& each) { return each.way == entry::treatment::shared; };
  if (std::ranges::none_of(entries_, is_shared)) return;
  const memory first = begin_step(0);
  const data_place& composite = group_.spaces.emplace_back(
      data_place::composite(call_.split != nullptr ? *call_.split : blocked{}, call_.place));
  for (entry& each : entries_) {
    if (!is_shared(each)) continue;
    const access_data& access = each.access;
    const array_state& array = *access.array->state;
    const bool is_affine = access.place.is_affine() || access.place.is_device_auto();
    if (is_affine && !access.whole && !is_empty(access.cells) &&
        parts_.front().place != parts_.back().place) {
      checks_.refuse(concat("writes ", name_cells(array, access.cells), " from two places, ",
                            place_of(0).to_string(), " and ",
                            place_of(parts_.size() - 1).to_string(),
                            "; write(piece) gives each its own cells"));
    }
    const bool is_composed = is_affine && access.whole && !array.shape.is_token();
    const memory where =
        checks_.resolve(is_composed ? composite : access.place, first, access.array.get());
    // Every part must reach it, and the copy must suit the one that is hardest to serve.
    place_id user = first.place.processor();
    for (std::size_t which = 0; which < parts_.size(); ++which) {
      const place_id there =
          checks_.resolve(data_place::device(device_ordinal(place_of(which))), first, nullptr)
              .place;
      request seen = checks_.open_request(access, where, there, nullptr);
      checks_.task_.requests.pop_back();
      checks_.settle(seen, where.space);
      const auto location = [&](place_id place) { return checks_.machine_.location_of(place); };
      if (seen.user.is_device() && location(seen.user) != location(seen.place)) user = seen.user;
    }
    checks_.add(access, where, user);
  }
  checks_.finish();
  group_.join = checks_.task_;
  group_.join.extended = nullptr;
  auto next = group_.join.requests.begin();
  for (entry& each : entries_) {
    if (is_shared(each)) each.common = *next++;
  }
}

}  // namespace placid::detail
