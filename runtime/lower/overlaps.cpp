// Where a task writes cells that it also names elsewhere, both views must be of one copy.
#include <numeric>
#include <unordered_map>

#include "base/text.hpp"
#include "geometry/claims.hpp"
#include "lower/step_builder.hpp"

namespace placid::detail {

namespace {

/// Up to this many, comparing every pair is quicker than a map, and allocates nothing.
constexpr std::size_t most_paired = 32;

bool has_memory(const request& access) {
  return access.has_cells && !access.is_token;
}

template <class Meet>
void meet_in_pairs(std::span<const request> all, Meet meet) {
  for (std::size_t writer = 0; writer < all.size(); ++writer) {
    if (!has_memory(all[writer]) || !all[writer].writes()) continue;
    for (std::size_t other = 0; other < all.size(); ++other) {
      if (other != writer && all[other].array == all[writer].array &&
          overlap(all[other].cells, all[writer].cells))
        meet(writer, other);
    }
  }
}

/// Whether each request lies beyond all the earlier ones of its array, as in most long lists.
bool are_in_order(std::span<const request> all) {
  std::unordered_map<const array_state*, region> hulls;
  return std::ranges::all_of(all, [&](const request& each) {
    if (!has_memory(each)) return true;
    const auto [so_far, is_first] = hulls.try_emplace(each.array, each.cells);
    return is_first || extend_hull(so_far->second, each.cells);
  });
}

/// Of the writers of a cell, each meets only the one before it, and readers only the last.
template <class Meet>
void meet_on_maps(std::span<const request> all, Meet meet) {
  if (are_in_order(all)) return;
  std::unordered_map<const array_state*, claims> written;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!has_memory(all[i]) || !all[i].writes()) continue;
    const array_shape& shape = all[i].array->shape;
    written.try_emplace(all[i].array, shape.bounds, shape.rank, shape.order)
        .first->second.add(i, all[i].cells,
                           [&](std::size_t writer, const region& /*part*/) { meet(writer, i); });
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto found = written.find(all[i].array);
    if (found != written.end() && has_memory(all[i]) && !all[i].writes())
      found->second.for_each_in(
          all[i].cells, [&](std::size_t writer, const region& /*part*/) { meet(writer, i); });
  }
}

}  // namespace

/// Requests that must share a copy form a tree, whose root has the hull of their rooms.
void join_overlaps(std::span<request> all, std::vector<std::size_t>& parents,
                   const call_checks& checks) {
  parents.clear();
  const auto root_of = [&](std::size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  const auto join = [&](std::size_t one, std::size_t another) {
    const request& writer = all[one];
    const request& other = all[another];
    // The sums of one array have been given one room already.
    if (writer.role == request_role::view) return;
    if (!other.is_beside(writer)) {
      if (!other.writes()) return;
      checks.refuse(concat("writes ",
                           name_cells(*writer.array, intersection(writer.cells, other.cells)),
                           " at two places, ", writer.place_name(), " and ", other.place_name()));
    }
    if (parents.empty()) {
      parents.resize(all.size());
      std::iota(parents.begin(), parents.end(), 0);
    }
    const std::size_t root = root_of(one);
    const std::size_t joined = root_of(another);
    const region both = hull(all[root].room, all[joined].room);
    for (const request* each : {&all[root], &all[joined]}) {
      if (!each->is_packed || each->room == both) continue;
      checks.refuse(concat("cannot pack ", name_cells(*each->array, each->room),
                           ", since it shares written cells with another of its accesses"));
    }
    all[root].room = both;
    all[root].is_packed |= all[joined].is_packed;
    parents[joined] = root;
    all[one].is_sparse = all[another].is_sparse = false;
  };
  all.size() <= most_paired ? meet_in_pairs(all, join) : meet_on_maps(all, join);
  for (std::size_t i = 0; i < parents.size(); ++i) {
    all[i].room = all[root_of(i)].room;
    all[i].is_packed = all[root_of(i)].is_packed;
  }
}

}  // namespace placid::detail
