// Which of several numbered writers has each cell of an array.
#pragma once

#include <optional>

#include "geometry/box_map.hpp"

namespace placid::detail {

/// The boxes given to it are in bounds and not empty.
class claims {
public:
  claims(const region& bounds, int rank, const dimension_order& order)
      : writers_(bounds, rank, order) {}

  /// Calls meet(earlier, part) for the parts that another had claimed.
  template <class Meet>
  void add(std::size_t writer, const region& cells, Meet meet) {
    writers_.update(cells, [&](std::optional<std::size_t>& earlier, const region& part) {
      if (earlier && *earlier != writer) meet(*earlier, part);
      earlier = writer;
    });
  }

  /// Calls visit(writer, part) for each part that has one.
  template <class Visit>
  void for_each_in(const region& cells, Visit visit) {
    writers_.inspect(cells, [&](const std::optional<std::size_t>& writer, const region& part) {
      if (writer) visit(*writer, part);
    });
  }

private:
  box_map<std::optional<std::size_t>> writers_;
};

}  // namespace placid::detail
