// A set of an array's cells that only grows.
#pragma once

#include "geometry/box_map.hpp"
#include "geometry/row_set.hpp"

namespace placid::detail {

/// The boxes that count as written if `cells`, or only these rows of them, are. Where the rows are
/// widely scattered, the shortest gaps between them count too, as cells that a write() skips do.
inline std::vector<region> boxes_written(const region& cells, int d, const row_set& rows) {
  constexpr std::size_t most_boxes = 256;
  if (!rows) return {cells};
  row_set stretches = rows;
  for (index_t gap = 1; stretches.runs().size() > most_boxes; gap *= 8)
    stretches = rows.bridged(gap);
  std::vector<region> boxes;
  for (const row_run& each : stretches.runs()) boxes.push_back(with_rows(cells, d, each));
  return boxes;
}

/// Disjoint boxes with the same cells. One set of cells always gives the same, in the same order.
inline std::vector<region> canonical_boxes(std::vector<region> boxes, int rank,
                                           const dimension_order& order) {
  std::erase_if(boxes, is_empty);
  if (boxes.size() < 2) return boxes;
  const region all = hull(boxes);
  box_map<bool> members(all, rank, order);
  for (const region& each : std::exchange(boxes, {})) members.assign(each, true);
  members.merge([](bool /*is_member*/) {});
  members.inspect(all, [&](bool is_member, const region& part) {
    if (is_member) boxes.push_back(part);
  });
  return boxes;
}

/// The boxes given to it are in bounds and not empty.
class cell_set {
public:
  cell_set(const region& bounds, int rank, const dimension_order& order)
      : missing_(volume(bounds)), members_(bounds, rank, order) {}

  /// Returns how many cells were new.
  index_t add(const region& cells) {
    if (missing_ == 0) return 0;
    members_.orient_for(cells);
    index_t added = 0;
    members_.update(cells, [&](bool& member, const region& part) {
      if (!std::exchange(member, true)) added += volume(part);
    });
    missing_ -= added;
    if (missing_ == 0) {
      members_.clear();
    } else {
      members_.tidy([](bool /*member*/) {});
    }
    return added;
  }

  /// The members among `cells`, in few boxes.
  std::vector<region> boxes_within(const region& cells) {
    if (missing_ == 0) return {cells};
    return find(cells, true);
  }

  /// The non-members among `cells`, in few boxes.
  std::vector<region> boxes_missing(const region& cells) {
    return missing_ == 0 ? std::vector<region>{} : find(cells, false);
  }

  /// Adds the members of `other` among `cells`, which may be empty.
  void add_from(cell_set& other, const region& cells) {
    if (is_empty(cells)) return;
    for (const region& each : other.boxes_within(cells)) add(each);
  }

  [[nodiscard]] bool is_full() const { return missing_ == 0; }

private:
  std::vector<region> find(const region& cells, bool wanted) {
    std::vector<region> found;
    members_.inspect(cells, [&](bool member, const region& part) {
      if (member == wanted) found.push_back(part);
    });
    coalesce(found);
    return found;
  }

  index_t missing_;
  box_map<bool> members_;  // unused once the set is full
};

inline index_t volume_of_all(const std::vector<region>& boxes) {
  index_t sum = 0;
  for (const region& each : boxes) sum += volume(each);
  return sum;
}

/// Whether two of the boxes have a cell in common. None is empty.
inline bool have_overlap(const std::vector<region>& boxes, int rank) {
  return volume_of_all(canonical_boxes(boxes, rank, {0, 1, 2, 3})) != volume_of_all(boxes);
}

}  // namespace placid::detail
