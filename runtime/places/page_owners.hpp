// Which place owns each page of a composite array.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "geometry/box_map.hpp"
#include "geometry/layout.hpp"
#include "places/topology.hpp"

namespace placid::detail {

/// A page goes to the place that has most of its bytes. A tie goes to the place with the fewest
/// pages so far, and then to the first.
class page_owners : public std::enable_shared_from_this<page_owners> {
public:
  struct run {
    byte_range bytes;
    place_id place;
  };

  /// `whole` is the array's dense layout, which is not empty. Throws usage_error.
  page_owners(const topology& machine, const data_place& composite, const layout& whole, int rank,
              const dimension_order& order);

  /// Neighbouring pages of one place, in order.
  [[nodiscard]] const std::vector<run>& runs() const { return runs_; }
  /// The composite's places, each listed once.
  [[nodiscard]] const std::vector<place_id>& members() const { return members_; }

  [[nodiscard]] bool has_same_pages(const page_owners& other) const {
    return members_ == other.members_ &&
           std::ranges::equal(runs_, other.runs_, [](const run& a, const run& b) {
             return a.place == b.place && a.bytes.end == b.bytes.end;
           });
  }

  /// Calls visit(place, bytes) for the parts of `wanted` that are in that place's pages.
  template <class Visitor>
  void for_each_run(byte_range wanted, Visitor visit) const {
    const auto ends_before = [&](const run& each) { return each.bytes.end <= wanted.begin; };
    for (auto each = std::ranges::partition_point(runs_, ends_before);
         each != runs_.end() && each->bytes.begin < wanted.end; ++each) {
      visit(each->place, byte_range{std::max(each->bytes.begin, wanted.begin),
                                    std::min(each->bytes.end, wanted.end)});
    }
  }

  /// Calls visit(place, box) for the parts of `cells` whose elements begin in that place's pages.
  template <class Visitor>
  void for_each_home(const region& cells, Visitor visit) {
    homes_.inspect(
        cells, [&](int ordinal, const region& part) { visit(place_id::device(ordinal), part); });
  }

private:
  std::vector<place_id> members_;
  std::vector<run> runs_;
  box_map<int> homes_;
};

}  // namespace placid::detail
