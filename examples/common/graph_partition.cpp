// Calls METIS, and sorts the nodes by its answer.
#include "common/graph_partition.hpp"

#include <metis.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace examples {

namespace {

std::vector<idx_t> parts_of_nodes(const std::vector<std::vector<int>>& neighbours, int parts) {
  std::vector<idx_t> part_of(neighbours.size());
  auto nodes = static_cast<idx_t>(neighbours.size());
  // METIS fails on one part, and complains of parts that it leaves empty.
  idx_t wanted = std::min<idx_t>(parts, nodes / 8);
  if (wanted < 2) return part_of;
  std::vector<idx_t> starts{0};
  std::vector<idx_t> others;
  for (const std::vector<int>& each : neighbours) {
    others.insert(others.end(), each.begin(), each.end());
    starts.push_back(static_cast<idx_t>(others.size()));
  }
  idx_t constraints = 1;
  idx_t cut = 0;
  if (METIS_PartGraphRecursive(&nodes, &constraints, starts.data(), others.data(), nullptr, nullptr,
                               nullptr, &wanted, nullptr, nullptr, nullptr, &cut,
                               part_of.data()) != METIS_OK)
    throw std::runtime_error("METIS could not partition the graph");
  return part_of;
}

}  // namespace

node_order partition_graph(const std::vector<std::vector<int>>& neighbours, int parts) {
  const std::vector<idx_t> part_of = parts_of_nodes(neighbours, parts);
  std::vector<std::pair<idx_t, bool>> keys;
  node_order order{std::vector<int>(neighbours.size()), std::vector<int>(neighbours.size()),
                   std::vector<placid::index_t>(parts + 1)};
  for (std::size_t node = 0; node < neighbours.size(); ++node) {
    const idx_t own = part_of[node];
    keys.emplace_back(own, std::ranges::any_of(neighbours[node],
                                               [&](int other) { return part_of[other] != own; }));
    ++order.offsets[own + 1];
  }
  std::partial_sum(order.offsets.begin(), order.offsets.end(), order.offsets.begin());
  std::iota(order.old_of_new.begin(), order.old_of_new.end(), 0);
  std::ranges::stable_sort(order.old_of_new, {}, [&](int node) { return keys[node]; });
  for (int node = 0; node < std::ssize(neighbours); ++node)
    order.new_of_old[order.old_of_new[node]] = node;
  return order;
}

}  // namespace examples
