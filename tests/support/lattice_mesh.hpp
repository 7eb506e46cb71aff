// A mesh of tetrahedra in a cube, for tests and benchmarks.
#pragma once

#include <algorithm>
#include <array>
#include <placid/box.hpp>
#include <vector>

namespace placid::testing {

/// Each node has edges to seven later neighbours. There are four parts, cut along two planes, or
/// one. Nodes are numbered part by part, and an edge goes with its first node.
struct lattice_mesh {
  lattice_mesh(int side, bool is_cut) : node_offsets{0}, edge_offsets{0} {
    const int half = side / 2;
    const auto number = [=](int i, int j, int k) {
      return (((i / half * 2 + j / half) * half + i % half) * half + j % half) * side + k;
    };
    for (int node = 0; node < side * side * side; ++node) {
      const int part = node / (half * half * side);
      const int i = part / 2 * half + node / (half * side) % half;
      const int j = part % 2 * half + node / side % half;
      for (int way = 1; way < 8; ++way) {
        const std::array to{i + way / 4, j + way / 2 % 2, node % side + way % 2};
        if (std::ranges::max(to) < side)
          ends.insert(ends.end(), {node, number(to[0], to[1], to[2])});
      }
      if ((node + 1) % (half * half * side * (is_cut ? 1 : 4)) != 0) continue;
      node_offsets.push_back(node + 1);
      edge_offsets.push_back(edges());
    }
  }

  [[nodiscard]] index_t nodes() const { return node_offsets.back(); }
  [[nodiscard]] index_t edges() const { return std::ssize(ends) / 2; }

  /// How many nodes are named by the edges of another part, counted once for each such part.
  [[nodiscard]] std::size_t ghosts() const {
    std::size_t count = 0;
    for (std::size_t part = 0; part + 1 < edge_offsets.size(); ++part) {
      std::vector<bool> is_named(nodes());
      for (index_t k = 2 * edge_offsets[part]; k < 2 * edge_offsets[part + 1]; ++k)
        is_named[ends[k]] = true;
      std::fill(is_named.begin() + node_offsets[part], is_named.begin() + node_offsets[part + 1],
                false);
      count += std::count(is_named.begin(), is_named.end(), true);
    }
    return count;
  }

  std::vector<int> ends;  // two for each edge
  std::vector<index_t> node_offsets;
  std::vector<index_t> edge_offsets;
};

}  // namespace placid::testing
