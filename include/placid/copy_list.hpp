// Many copies between the arrays of patches, to be made in one call.
#pragma once

#include <cstddef>
#include <memory>
#include <placid/box.hpp>
#include <placid/detail/region.hpp>
#include <vector>

namespace placid {

/// `from` and `to` are positions in the lists of arrays that runtime::copy is given. The two boxes
/// have one shape.
template <int N>
struct box_copy {
  std::size_t from;
  box<N> from_cells;
  std::size_t to;
  box<N> to_cells;
};

namespace detail {
class copy_table;

struct untyped_copy {
  std::size_t from;
  region from_cells;
  std::size_t to;
  region to_cells;
};

std::shared_ptr<const copy_table> make_copy_table(std::vector<untyped_copy> copies, int rank);
}  // namespace detail

/// It names no array, so one list serves every field on the same patches. Making one takes much
/// longer than using it, and its copies share their contents.
template <int N>
class copy_list {
  static_assert(N > 0, "a list of copies has rank 1 to 4");

public:
  /// Throws usage_error if the shapes of a copy differ, or two copies write one cell.
  explicit copy_list(const std::vector<box_copy<N>>& copies) {
    std::vector<detail::untyped_copy> erased;
    erased.reserve(copies.size());
    for (const auto& [from, from_cells, to, to_cells] : copies)
      erased.push_back({from, detail::to_region(from_cells), to, detail::to_region(to_cells)});
    table_ = detail::make_copy_table(std::move(erased), N);
  }

  [[nodiscard]] const std::shared_ptr<const detail::copy_table>& table() const { return table_; }

private:
  std::shared_ptr<const detail::copy_table> table_;
};

}  // namespace placid
