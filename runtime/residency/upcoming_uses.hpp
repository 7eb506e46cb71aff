// The uses of one array by the tasks in the pending queue.
#pragma once

#include <cstdint>
#include <deque>

#include "base/immovable.hpp"
#include "base/interval_index.hpp"
#include "geometry/region.hpp"
#include "places/place_id.hpp"

namespace placid::detail {

/// Uses are added and removed in the order of their positions in the queue. A search usually ends
/// among the first few. If not, it asks an index of their boxes, which is only then brought up to
/// date.
class upcoming_uses : immovable {
public:
  explicit upcoming_uses(const region& bounds) : bounds_(bounds) {}

  void add(std::uint64_t position, place_id place, const region& cells) {
    uses_.push_back({position, place, cells});
  }
  void remove_first();
  [[nodiscard]] bool empty() const { return uses_.empty(); }

  /// The first position, from `from` on, that uses any of these cells at this place. 0 if none
  /// does.
  std::uint64_t first_of(place_id place, const region& cells, std::uint64_t from);

private:
  struct use {
    std::uint64_t position;
    place_id place;
    region cells;
    interval_index<const use*>::position entry{};  // once it is in the index
  };

  void update_index();
  /// A box's range along the dimension of the index.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> interval_of(const region& cells) const;

  region bounds_;
  std::deque<use> uses_;
  interval_index<const use*> index_;
  std::size_t indexed_ = 0;  // how many of the first uses are in it
  int dimension_ = 0;
};

}  // namespace placid::detail
