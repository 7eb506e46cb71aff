// Finds a part's boxes in the list, and makes them disjoint.
#include "geometry/listed_boxes.hpp"

#include "geometry/cell_set.hpp"

namespace placid::detail {

listed_boxes::listed_boxes(std::vector<entry> entries, int rank)
    : entries_(std::move(entries)), rank_(rank) {
  std::erase_if(entries_, [](const entry& each) { return is_empty(each.cells); });
  if (!is_one_box()) united_ = unite(entries_);
}

std::span<const listed_boxes::entry> listed_boxes::entries_of(const region& part) const {
  return {std::ranges::lower_bound(entries(), part.lo[0], {}, &entry::patch),
          std::ranges::lower_bound(entries(), part.hi[0], {}, &entry::patch)};
}

std::vector<region> listed_boxes::unite(std::span<const entry> some) const {
  std::vector<region> boxes;
  for (const entry& each : some) boxes.push_back(each.cells);
  boxes = canonical_boxes(std::move(boxes), rank_, {0, 1, 2, 3});
  coalesce(boxes);
  return boxes;
}

region listed_boxes::hull_for(const region& part) const {
  const std::span<const entry> own = entries_of(part);
  if (own.empty()) return {{}, {}};
  if (own.size() > 1 && own.size() == entries().size()) return hull(united_);
  region around = own.front().cells;
  for (const entry& each : own) around = hull(around, each.cells);
  return around;
}

std::uint64_t listed_boxes::hash() const {
  std::uint64_t sum = 0;
  for (const auto& [patch, cells] : entries()) sum = hash_of(cells, sum + patch);
  return sum;
}

}  // namespace placid::detail
