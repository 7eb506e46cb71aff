// A task's place or grid as the ranks see it, and the partition of a box over such a grid.
#pragma once

#include <memory>
#include <placid/detail/call_view.hpp>
#include <vector>

#include "geometry/partition.hpp"
#include "places/place_ranks.hpp"
#include "ranks/messages/call_hash_log.hpp"

namespace placid::detail::across {

struct rank_table {
  int self = 0;
  std::vector<int> devices;  // how many each rank has

  [[nodiscard]] int size() const { return static_cast<int>(devices.size()); }
};

/// A grid's places, sorted by rank. Building one takes time in proportion to the grid, so recent
/// ones are cached. A place that names no rank belongs to every rank.
struct spread_grid {
  /// Throws usage_error, with a reason that can follow the task's name.
  spread_grid(const exec_place& place, const rank_table& all);

  /// Whether its places are on more than one rank. If not, members.front() has them all.
  [[nodiscard]] bool spans() const { return members.size() > 1; }
  /// Whether no place names a rank, so that each rank runs the whole call.
  [[nodiscard]] bool is_replicated() const { return members.front() == every_rank; }
  [[nodiscard]] grid_share share() const { return {extents, rank, own}; }

  exec_place given;
  coordinates extents{1, 1, 1, 1};
  int rank = 0;             // 0 for a single place
  std::vector<int> owners;  // by place: its rank, or every_rank
  /// Those ranks, each once. It is just every_rank if no place names one.
  std::vector<int> members;
  bool has_every_rank = false;
  bool has_host = false;
  bool has_device = false;
  fingerprint hash;

  std::vector<std::size_t> own;        // the numbers of this rank's places
  std::vector<exec_place> own_places;  // without their rank
  exec_place local;                    // those, as the engine takes them
};

/// Tells which rank ran each iteration of a loop, without a list of them.
class rank_partition : immovable {
public:
  /// Throws as partition does. Cells are `offset` from the iterations that they belong to.
  rank_partition(std::shared_ptr<const spread_grid> over, partitioner split, const region& range,
                 int rank, const indices& offset = {});

  [[nodiscard]] const partition& parts() const { return parts_; }
  [[nodiscard]] std::shared_ptr<const rank_partition> moved(const indices& by) const;
  /// Calls visit(rank, box) for the boxes that make up `cells`.
  void for_each_owner(const region& cells,
                      const std::function<void(int, const region&)>& visit) const;

private:
  std::shared_ptr<const spread_grid> grid_;
  partitioner split_;
  region range_;
  int rank_;
  indices offset_;
  partition parts_;
};

}  // namespace placid::detail::across
