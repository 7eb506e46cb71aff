// Sorts a grid's places by rank.
#include "ranks/spread_grid.hpp"

#include <placid/error.hpp>

#include "base/text.hpp"

namespace placid::detail::across {

namespace {

void check_exists(const exec_place& place, const rank_table& all) {
  const int owner = place_ranks::of(place);
  if (owner >= all.size())
    throw usage_error(
        concat("is for ", place.to_string(), ", but the last rank is ", all.size() - 1));
  if (owner != every_rank && place.is_device() && device_ordinal(place) >= all.devices[owner]) {
    throw usage_error(concat("is for ", place.to_string(), ", but that rank has ",
                             all.devices[owner], " devices"));
  }
}

}  // namespace

spread_grid::spread_grid(const exec_place& place, const rank_table& all) : given(place) {
  const std::span places =
      place.is_grid() ? std::span(place.as_grid().places()) : std::span(&place, 1);
  if (place.is_grid()) {
    extents = place.as_grid().extents();
    rank = place.as_grid().rank();
  }
  hash << extents << rank;
  for (const exec_place& each : places) {
    check_exists(each, all);
    const int owner = place_ranks::of(each);
    if (owner == all.self || owner == every_rank) {
      own.push_back(owners.size());
      own_places.push_back(place_ranks::with(each, every_rank));
    }
    owners.push_back(owner);
    has_host |= each.is_host();
    has_device |= each.is_device();
    hash << owner;
  }
  members = owners;
  std::ranges::sort(members);
  members.erase(std::unique(members.begin(), members.end()), members.end());
  if (spans() && is_replicated())
    throw usage_error(concat("is for a ", place.to_string(), ", only some of which name a rank"));
  has_every_rank = is_replicated() || std::ssize(members) == all.size();
  if (is_replicated()) hash = {};  // each rank may use places of its own choice
  if (own.empty()) return;
  if (!place.is_grid()) {
    local = own_places.front();
    return;
  }
  const exec_place_grid line(own_places);
  const auto& [a, b, c, d] = extents;
  local = spans() || rank == 1 ? line
          : rank == 2          ? line.reshape(a, b)
          : rank == 3          ? line.reshape(a, b, c)
                               : line.reshape(a, b, c, d);
}

rank_partition::rank_partition(std::shared_ptr<const spread_grid> over, partitioner split,
                               const region& range, int rank, const indices& offset)
    : grid_(std::move(over)),
      split_(std::move(split)),
      range_(range),
      rank_(rank),
      offset_(offset),
      parts_(split_, range, rank, grid_->extents, grid_->rank) {}

std::shared_ptr<const rank_partition> rank_partition::moved(const indices& by) const {
  return std::make_shared<const rank_partition>(grid_, split_, range_, rank_,
                                                detail::moved({offset_, {}}, by).lo);
}

void rank_partition::for_each_owner(const region& cells,
                                    const std::function<void(int, const region&)>& visit) const {
  parts_.for_each_piece(detail::moved(cells, offset_, -1),
                        [&](std::size_t place, const region& box) {
                          visit(grid_->owners[place], detail::moved(box, offset_));
                        });
}

}  // namespace placid::detail::across
