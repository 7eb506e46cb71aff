// Cuts fall between whole planes or whole rows where they can, so that few runs need several boxes.
#include "hdf5/windows.hpp"

#include <placid/detail/algorithms/blocks.hpp>

namespace placid::detail {

namespace {

/// The cells of a plane, or else of a row, or else one: the largest that is at most `most`.
index_t largest_unit(const layout& whole, index_t most) {
  return *std::ranges::find_if(whole.strides,
                               [&](index_t each) { return each <= most || each == 1; });
}

/// For the cells [first, end), counted in row-major order.
std::vector<region> windows_between(const layout& whole, index_t first, index_t end,
                                    std::size_t most_bytes) {
  const auto most = std::max<index_t>(static_cast<index_t>(most_bytes / whole.element_bytes), 1);
  const index_t length = most - most % largest_unit(whole, most);
  std::vector<region> windows;
  for (; first < end; first += length) {
    for_each_box_of(whole, order_in_files, first, std::min(first + length, end),
                    [&](const region& window) { windows.push_back(window); });
  }
  return windows;
}

}  // namespace

std::vector<region> windows_of(const region& cells, std::size_t element_bytes,
                               std::size_t most_bytes) {
  return windows_between(as_in_files(cells, element_bytes), 0, volume(cells), most_bytes);
}

std::vector<std::vector<region>> windows_by_writer(const region& cells, std::size_t element_bytes,
                                                   std::size_t most_bytes, int ranks) {
  const std::size_t least_stretch = std::min(most_bytes, 64 * kib);
  const auto stretches = static_cast<index_t>(volume(cells) * element_bytes / least_stretch);
  const index_t writers = std::clamp<index_t>(stretches, 1, ranks);
  const layout whole = as_in_files(cells, element_bytes);
  const index_t unit = largest_unit(whole, volume(cells) / writers);
  const cuts shares = cuts::balanced(volume(cells) / unit, writers);
  std::vector<std::vector<region>> windows(shares.count);
  for (index_t i = 0; i < shares.count; ++i)
    windows[i] =
        windows_between(whole, shares.start(i) * unit, shares.start(i + 1) * unit, most_bytes);
  return windows;
}

}  // namespace placid::detail
