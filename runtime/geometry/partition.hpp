// A partitioner, applied to one box and one shape of grid.
#pragma once

#include <cstddef>
#include <functional>
#include <placid/detail/loop_part.hpp>
#include <placid/partitioner.hpp>

#include "geometry/region.hpp"

namespace placid::detail {

/// Places are known by their number in the grid, which is row-major.
class partition {
public:
  using kind = partition_rule::kind;

  /// Splits `cells`, or the partitioner's own box. It must outlive this. Throws usage_error, with
  /// a reason that can follow "cannot be split: ".
  partition(const partitioner& split, const region& cells, int rank, const indices& grid,
            int grid_rank);

  [[nodiscard]] kind type() const { return rule_.type; }
  [[nodiscard]] std::size_t places() const { return places_; }

  /// Throws as the constructor does if offsets leave out some of a loop's iterations.
  void require_covers(const region& loop) const;

  // These four are not for a partitioning function.

  /// Calls visit(box) for a place's block, or each of its tiles, as far as they are in `cells`.
  void for_each_box(std::size_t place, const region& cells,
                    const std::function<void(const region&)>& visit) const;
  /// Calls visit(place, box) for every block or tile, as far as it is in `cells`. The time grows
  /// only with those that it finds.
  void for_each_piece(const region& cells,
                      const std::function<void(std::size_t, const region&)>& visit) const;
  /// How many of `cells` a place has.
  [[nodiscard]] index_t count(std::size_t place, const region& cells) const;
  /// Numbers the cells that a place has. It is not for a blocked partition either.
  [[nodiscard]] index_map map(std::size_t place, const region& cells) const;

  /// For a function: calls visit(place) for each of `cells`, with the last index fastest. Throws
  /// usage_error if it answers outside the grid.
  void for_each_owner(const region& cells, const std::function<void(std::size_t)>& visit) const;

private:
  /// How one dimension is divided among the places.
  struct axis {
    index_t places = 1;
    std::size_t stride = 1;  // between neighbours, in place numbers
    index_t tile = 1;
  };

  /// The block or tile of an index. Tiles are counted on past the grid's extent.
  [[nodiscard]] index_t turn_of(index_t index, int d) const;
  /// The indices of `cells` that belong to a place, along dimension d.
  [[nodiscard]] index_map::axis own(std::size_t place, const region& cells, int d) const;
  [[nodiscard]] std::size_t owner(const indices& cell) const;

  const partition_rule& rule_;
  region split_;
  int rank_;
  indices grid_;
  int grid_rank_;
  std::size_t places_ = 1;
  std::array<axis, max_rank> axes_{};
};

}  // namespace placid::detail
