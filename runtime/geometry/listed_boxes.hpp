// The cells that an access names in a call over a list of patches or of copies.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "geometry/region.hpp"

namespace placid::detail {

/// Each box belongs to a patch, which is an index along the first dimension of the call's range. A
/// part of the call names the boxes of its own patches.
class listed_boxes {
public:
  struct entry {
    index_t patch;
    region cells;

    friend bool operator==(const entry&, const entry&) = default;
  };

  /// The entries are in the order of their patches. Their boxes may overlap, or be empty.
  listed_boxes(std::vector<entry> entries, int rank);
  /// This one does not allocate, since a loop over patches makes one for each access of its lists.
  listed_boxes(const entry& only, int rank) : only_(only), rank_(rank) {}

  /// Those that are not empty.
  [[nodiscard]] std::span<const entry> entries() const {
    if (!entries_.empty()) return entries_;
    return {&only_, is_empty(only_.cells) ? 0U : 1U};
  }
  [[nodiscard]] bool is_one_box() const { return entries().size() <= 1; }
  /// Empty if the part names no cell.
  [[nodiscard]] region hull_for(const region& part) const;
  /// Calls visit(box) for disjoint boxes that make up a part's cells.
  template <class Visitor>
  void for_each_box(const region& part, Visitor visit) const {
    const std::span<const entry> own = entries_of(part);
    if (own.size() == 1) return visit(own.front().cells);
    if (own.size() == entries().size()) return void(std::ranges::for_each(united_, visit));
    std::ranges::for_each(unite(own), visit);
  }
  /// The same for all of the patches.
  [[nodiscard]] std::vector<region> all() const {
    return entries().size() == 1 ? std::vector{entries().front().cells} : united_;
  }

  [[nodiscard]] std::uint64_t hash() const;
  friend bool operator==(const listed_boxes& a, const listed_boxes& b) {
    return &a == &b || std::ranges::equal(a.entries(), b.entries());
  }

private:
  [[nodiscard]] std::span<const entry> entries_of(const region& part) const;
  [[nodiscard]] std::vector<region> unite(std::span<const entry> some) const;

  // Each constructor sets one of these two, and the rest of the class reads them by entries().
  std::vector<entry> entries_;
  entry only_{0, {{}, {}}};
  std::vector<region> united_;  // if there are several
  int rank_;
};

}  // namespace placid::detail
