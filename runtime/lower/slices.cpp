// Which loops can be cut, across which dimension, and how thickly.
#include "lower/slices.hpp"

#include <cmath>
#include <map>

#include "geometry/skew.hpp"
#include "lower/split_call.hpp"

namespace placid::detail {

namespace {

constexpr index_t most_slices = 1 << 14;
/// With this many slices to a budget, the evictor overlaps their transfers with their kernels.
constexpr double slices_in_budget = 12;
/// A reduction's slices stay as they are in a chain, where thick ones would cut it short.
constexpr double reducing_slices_in_budget = 48;

/// As a double, since a periodic region can be far larger than its array.
double bytes_of(const access_use& use, const region& part) {
  return static_cast<double>(volume(use.rule->hull_for(part))) *
         static_cast<double>(use.array().state->shape.element_bytes);
}

}  // namespace

index_t least_thickness(index_t rows) {
  return std::max<index_t>(divide_up(rows, most_slices), 1);
}

bool may_be_cut(const split_call& split) {
  const call_view& call = *split.call;
  if (call.kind != call_kind::loop || call.is_indirect || is_empty(split.whole.range) ||
      std::ranges::count(split.accesses, split_access::treatment::shared, &split_access::way) > 0 ||
      std::ranges::all_of(split.places, &exec_place::is_host))
    return false;
  std::map<const array_handle*, double> arrays;
  for (const access_use& use : split.whole.uses) {
    if (!use.rule) continue;
    double& most = arrays[&use.array()];
    most = std::max(most, bytes_of(use, split.whole.range));
  }
  double total = 0;
  for (const auto& [array, bytes] : arrays) total += bytes;
  return total > 0 &&
         total <= static_cast<double>(split.builder.machine.capacity(place_id::host()));
}

int dimension_to_cut(const split_call& split) {
  const whole_call& whole = split.whole;
  const access_use& largest = *std::ranges::max_element(whole.uses, {}, [&](const access_use& use) {
    return use.rule ? bytes_of(use, whole.range) : -1;
  });
  std::optional<int> longest;
  for (const int slowest : largest.array().state->shape.order) {
    for (int d = 0; d < whole.rank; ++d) {
      if (!divides(*split.call, d)) continue;
      if (largest.rule->array_dimension(d) == slowest && extent(whole.range, d) >= least_side)
        return d;
      if (!longest || extent(whole.range, d) > extent(whole.range, *longest)) longest = d;
    }
  }
  return longest.value_or(0);
}

thickness_range thicknesses_for(split_call& split, int dimension) {
  double result_bytes = 0;
  for (const access_use& use : split.whole.uses)
    result_bytes += use.reduces() ? static_cast<double>(use.array().state->bytes) : 0;
  const index_t all = extent(split.whole.range, dimension);
  const double results_of_rows =
      result_bytes * static_cast<double>(all) * static_cast<double>(split.places.size());
  auto thickest = static_cast<double>(all);
  double for_results = 0;
  for (const placed_part& each : split.uncut_parts()) {
    double bytes = 1;
    for (const access_use& use : split.whole.uses)
      bytes += use.rule ? bytes_of(use, each.part.range) : 0;
    const auto limit = static_cast<double>(
        std::max<std::size_t>(split.builder.budgets.limit_at(split.processor_of(each.place)), 1));
    const double share = limit / (result_bytes > 0 ? reducing_slices_in_budget : slices_in_budget);
    thickest =
        std::min(thickest, share / bytes * static_cast<double>(extent(each.part.range, dimension)));
    // Each slice leaves a result, and those must all fit too.
    for_results = std::max(for_results, std::ceil(4 * results_of_rows / limit));
  }
  const index_t least = least_thickness(all);
  const double first = std::min(std::max(thickest, for_results), static_cast<double>(all));
  return {std::max(static_cast<index_t>(first), least), least};
}

loop_cut even_cut(const split_call& split, int dimension, index_t thickness) {
  loop_cut made{dimension};
  const std::span<const placed_part> parts = split.uncut_parts();
  for (std::size_t part = 0; part < parts.size(); ++part) {
    for_each_slice(rows_in(parts[part].part.range, dimension), thickness, [&](row_run rows) {
      made.slices.push_back({part, rows});
    });
  }
  return made;
}

}  // namespace placid::detail
