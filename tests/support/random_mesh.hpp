// The indices and the partition of a random mesh, in a runtime's arrays and in plain vectors.
#pragma once

#include <numeric>
#include <random>

#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {

class random_mesh {
  runtime& rt_;
  std::mt19937_64 random_;

public:
  /// It has no indices until remesh(), and no parts until repartition().
  random_mesh(runtime& rt, std::uint64_t seed)
      : rt_(rt),
        random_(seed),
        nodes(1 + pick(pick(4) == 0 ? 1500 : 60)),
        edges(pick(3 * nodes)),
        width(seed % 6 == 0 ? std::min<index_t>(words_in(12) / nodes, 1 << 16) : 1 + pick(3)) {}

  /// All choices of a program come from here.
  index_t pick(index_t count) { return static_cast<index_t>(random_() % count); }

  void remesh() {
    const index_t spread = pick(2) == 0 ? nodes : 2;
    ends_values.resize(2 * edges);
    for (index_t i = 0; i < 2 * edges; ++i)
      ends_values[i] = pick(10) == 0 ? -1 : static_cast<int>(node_near(i, 2 * edges, spread));
    order_values.assign(std::max(edges, nodes), -1);
    std::iota(order_values.begin(), order_values.begin() + nodes, 0);
    for (index_t i = 0; i < std::ssize(order_values); ++i)
      std::swap(order_values[i], order_values[std::max<index_t>(i - pick(spread + 1), 0)]);
    order_values.resize(edges);
    starts_values.assign(1, 0);
    columns_values.clear();
    for (index_t i = 0; i < nodes; ++i) {
      for (index_t left = pick(4); left > 0; --left)
        columns_values.push_back(static_cast<std::uint16_t>(node_near(i, nodes, spread)));
      starts_values.push_back(std::ssize(columns_values));
    }
    columns.resize(starts_values.back());
    upload(ends, ends_values);
    upload(order, order_values);
    upload(starts, starts_values);
    upload(columns, columns_values);
  }

  /// Unless it must be `over_all_devices`, the grid may be of any places.
  void repartition(bool over_all_devices) {
    const exec_place_grid all = rt_.all_devices();
    std::vector<exec_place> places(1 + pick(5));
    for (exec_place& each : places) each = all[pick(static_cast<index_t>(all.size()))];
    // A place that names no rank is every rank's.
    if (pick(6) == 0) places = {exec_place::host(), exec_place::device(rt_.device_count() - 1)};
    grid = over_all_devices || pick(2) == 0 ? all : exec_place_grid(places);
    node_offsets = any_offsets(nodes);
    edge_offsets = any_offsets(edges);
  }

  const index_t nodes;
  const index_t edges;
  const index_t width;  // the cells of one node

  logical_data<int, 2> ends = rt_.create<int>(edges, 2).named("ends");
  logical_data<int> order = rt_.create<int>(edges).named("order");
  logical_data<index_t> starts = rt_.create<index_t>(nodes + 1).named("starts");
  logical_data<std::uint16_t> columns = rt_.create<std::uint16_t>(0).named("columns");
  std::vector<int> ends_values;
  std::vector<int> order_values;
  std::vector<index_t> starts_values;
  std::vector<std::uint16_t> columns_values;
  exec_place_grid grid = rt_.all_devices();
  std::vector<index_t> node_offsets;
  std::vector<index_t> edge_offsets;

private:
  /// A node near a share of the way along, as in a mesh that is numbered part by part, or else
  /// anywhere.
  index_t node_near(index_t i, index_t count, index_t spread) {
    return pick(40) == 0 ? pick(nodes)
                         : std::clamp<index_t>(i * nodes / count + pick(2 * spread + 1) - spread, 0,
                                               nodes - 1);
  }
  template <class T, int N>
  void upload(const logical_data<T, N>& array, const std::vector<T>& values) {
    const auto cells = rt_.acquire(array.overwrite());
    for_each_point(array.bounds(), [&, next = values.begin()](const auto& at) mutable {
      spread(at, cells) = *next++;
    });
  }

  std::vector<index_t> any_offsets(index_t length) {
    std::vector<index_t> offsets{0, length};
    while (offsets.size() <= grid.size()) offsets.push_back(pick(length + 1));
    std::ranges::sort(offsets);
    return offsets;
  }
};

}  // namespace placid::testing
