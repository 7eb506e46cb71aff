// Divides a loop, or a task over a grid, among the grid's places.
#pragma once

#include <memory>
#include <optional>
#include <placid/detail/call_view.hpp>
#include <vector>

#include "geometry/partition.hpp"

namespace placid::detail {

/// What one place runs in one go: its block, one of its tiles, or all of its scattered iterations.
struct placed_part {
  std::size_t place;  // its number in the grid
  loop_part part;
  index_t first_in_list = 0;  // where it starts in loop_splitter::list(), if there is one
};

/// Throws usage_error if the call needs its parts to be boxes, and those of `split` are not.
void check_needs_no_boxes(const call_view& call, const partitioner& split);

/// Whether the call's partitioner would divide this dimension, given enough places. Along any other
/// a part is always whole, so a body may use cells at any distance, and no tile may cut it.
bool divides(const call_view& call, int dimension);

class loop_splitter {
public:
  /// Fills `parts`, which is empty. It leaves out those that are empty, but gives at least one.
  /// Throws usage_error.
  void split(const call_view& call, const region& range, int rank, std::vector<placed_part>& parts);

  /// If a partitioning function made the last split: the numbers of all its iterations, sorted by
  /// place. Otherwise null.
  [[nodiscard]] std::shared_ptr<const std::vector<index_t>> list() const {
    return is_dealt_by_function_ ? listing_->numbers : nullptr;
  }

private:
  /// A function is asked about every iteration, so the answers are kept for the next loop.
  struct listing {
    partitioner split;
    region range;
    coordinates grid;
    std::vector<index_t> starts;  // by place, and then the end
    std::shared_ptr<const std::vector<index_t>> numbers;
  };

  void list_iterations(const partitioner& split, const partition& dealt, const region& range,
                       const coordinates& grid);

  std::optional<listing> listing_;
  bool is_dealt_by_function_ = false;
};

}  // namespace placid::detail
