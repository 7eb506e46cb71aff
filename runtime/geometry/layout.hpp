// Where the cells of a box are in memory.
#pragma once

#include <cstddef>
#include <vector>

#include "geometry/region.hpp"

namespace placid::detail {

/// Some bytes of an allocation, counted from its start.
struct byte_range {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - begin; }
};

struct layout {
  std::byte* base = nullptr;  // the address of cell box.lo
  region box;
  indices strides{};  // in elements
  std::size_t element_bytes = 0;

  [[nodiscard]] std::size_t offset_of(const indices& cell) const {
    index_t elements = 0;
    for (int d = 0; d < max_rank; ++d) elements += (cell[d] - box.lo[d]) * strides[d];
    return static_cast<std::size_t>(elements) * element_bytes;
  }

  [[nodiscard]] std::byte* address_of(const indices& cell) const { return base + offset_of(cell); }

  /// From the first byte of `cells` to its last, with all that lies between.
  [[nodiscard]] byte_range span_of(const region& cells) const {
    indices last = cells.hi;
    for (index_t& index : last) --index;
    return {offset_of(cells.lo), offset_of(last) + element_bytes};
  }
};

/// The layout of `box` without gaps, not yet at any address.
inline layout dense_layout_of(const region& box, const dimension_order& order,
                              std::size_t element_bytes) {
  layout dense{.box = box, .element_bytes = element_bytes};
  index_t stride = 1;
  for (int level = max_rank - 1; level >= 0; --level) {
    dense.strides[order[level]] = stride;
    stride *= std::max<index_t>(extent(box, order[level]), 1);
  }
  return dense;
}

/// Whether the cells of `packed.box` lie in `memory` as they do there.
inline bool is_laid_out_as(const layout& memory, const layout& packed) {
  for (int d = 0; d < max_rank; ++d) {
    if (extent(packed.box, d) > 1 && memory.strides[d] != packed.strides[d]) return false;
  }
  return true;
}

/// Calls visit(box) for the few boxes that make up elements [first, end) of a dense layout.
template <class Visitor>
void for_each_box_of(const layout& whole, const dimension_order& order, index_t first, index_t end,
                     Visitor visit) {
  while (first < end) {
    region cells = whole.box;
    index_t rest = first;
    for (const int d : order) {
      const index_t stride = whole.strides[d];
      cells.lo[d] += rest / stride;
      rest %= stride;
      const index_t steps = std::min((end - first) / stride, whole.box.hi[d] - cells.lo[d]);
      const bool takes_whole_steps = rest == 0 && steps > 0;
      cells.hi[d] = cells.lo[d] + (takes_whole_steps ? steps : 1);
      if (takes_whole_steps) break;
    }
    visit(cells);
    first += volume(cells);
  }
}

/// The boxes of the elements that have a byte in `bytes`.
inline std::vector<region> boxes_in(const layout& whole, const dimension_order& order,
                                    byte_range bytes) {
  const auto first = static_cast<index_t>(bytes.begin / whole.element_bytes);
  const auto end = static_cast<index_t>((bytes.end - 1) / whole.element_bytes + 1);
  std::vector<region> boxes;
  for_each_box_of(whole, order, first, std::min(end, volume(whole.box)),
                  [&](const region& cells) { boxes.push_back(cells); });
  return boxes;
}

}  // namespace placid::detail
