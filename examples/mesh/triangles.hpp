// An irregular mesh of triangles over the unit square, in the form that finite volumes need.
#pragma once

#include <vector>

#include "common/graph_partition.hpp"

namespace mesh {

struct node {
  double x;
  double y;
  double area;  // of its control volume
};

/// Nodes are numbered part by part, and each edge is in the part of its first end.
struct triangles {
  /// The nodes are those of a lattice with `side` cells each way, each moved at random.
  triangles(int side, int parts);

  /// The longest step that explicit diffusion can safely take.
  [[nodiscard]] double stable_step() const;
  /// By rows from the top of that lattice. Nodes at the ends of a cut edge get 0.
  [[nodiscard]] std::vector<double> picture_of(const std::vector<double>& values) const;

  examples::node_order order;
  std::vector<node> nodes;
  std::vector<int> ends;  // two for each edge
  /// The length of the face between the two volumes, over that of the edge.
  std::vector<double> weights;
  std::vector<placid::index_t> edge_offsets;
};

}  // namespace mesh
