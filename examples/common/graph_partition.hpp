// Divides a graph's nodes into parts with few edges between them, by METIS.
#pragma once

#include <placid/box.hpp>
#include <vector>

namespace examples {

/// Numbers the nodes part by part.
struct node_order {
  std::vector<int> old_of_new;
  std::vector<int> new_of_old;
  std::vector<placid::index_t> offsets;  // for blocked_at
};

/// Each edge is listed at both of its ends. Within a part, nodes keep their order, but those with a
/// neighbour in another part come last. Throws std::runtime_error.
node_order partition_graph(const std::vector<std::vector<int>>& neighbours, int parts);

}  // namespace examples
