// Makes the triangles, works out their edges' weights, and renumbers them by part.
#include "mesh/triangles.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>

namespace mesh {

namespace {

using edge = std::pair<int, int>;

std::vector<node> scattered_nodes(int side) {
  std::mt19937 random(1);
  // Those on a wall stay on it.
  const auto near = [&](int step) {
    const double shift = std::ldexp(static_cast<double>(random()), -33) - 0.25;
    return (step + (step % side == 0 ? 0 : shift)) / side;
  };
  std::vector<node> nodes;
  for (int row = side; row >= 0; --row) {
    for (int column = 0; column <= side; ++column) nodes.push_back({near(column), near(row), 0});
  }
  return nodes;
}

/// Each corner gets a third of its area. The edge across from it gets half the angle's cotangent.
void add_triangle(std::array<int, 3> corners, std::vector<node>& nodes,
                  std::map<edge, double>& weights) {
  for (int turn = 0; turn < 3; ++turn, std::ranges::rotate(corners, corners.begin() + 1)) {
    node& a = nodes[corners[0]];
    const node& b = nodes[corners[1]];
    const node& c = nodes[corners[2]];
    const double cross = std::abs((b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x));
    a.area += cross / 6;
    weights[std::minmax(corners[1], corners[2])] +=
        ((b.x - a.x) * (c.x - a.x) + (b.y - a.y) * (c.y - a.y)) / cross / 2;
  }
}

/// Each cell of the lattice is cut along its shorter diagonal, so a node has four to eight edges.
std::map<edge, double> triangulate(int side, std::vector<node>& nodes) {
  const auto length = [&](int a, int b) {
    return std::hypot(nodes[a].x - nodes[b].x, nodes[a].y - nodes[b].y);
  };
  std::map<edge, double> weights;
  for (int cell = 0; cell < side * side; ++cell) {
    const int first = cell + cell / side;
    std::array round{first, first + 1, first + side + 2, first + side + 1};
    if (length(round[0], round[2]) > length(round[1], round[3]))
      std::ranges::rotate(round, round.begin() + 1);
    add_triangle({round[0], round[1], round[2]}, nodes, weights);
    add_triangle({round[0], round[2], round[3]}, nodes, weights);
  }
  return weights;
}

}  // namespace

triangles::triangles(int side, int parts) {
  std::vector<node> made = scattered_nodes(side);
  const std::map<edge, double> edges = triangulate(side, made);
  std::vector<std::vector<int>> neighbours(made.size());
  for (const auto& [both, weight] : edges) {
    neighbours[both.first].push_back(both.second);
    neighbours[both.second].push_back(both.first);
  }
  order = examples::partition_graph(neighbours, parts);
  for (int part = 0; part < parts; ++part) {
    edge_offsets.push_back(std::ssize(weights));
    for (auto first = static_cast<int>(order.offsets[part]); first < order.offsets[part + 1];
         ++first) {
      const int old = order.old_of_new[first];
      nodes.push_back(made[old]);
      for (const int other : neighbours[old]) {
        if (other < old) continue;
        ends.insert(ends.end(), {first, order.new_of_old[other]});
        weights.push_back(edges.at({old, other}));
      }
    }
  }
  edge_offsets.push_back(std::ssize(weights));
}

double triangles::stable_step() const {
  std::vector<double> rates(nodes.size());
  for (std::size_t k = 0; k < ends.size(); ++k)
    rates[ends[k]] += std::abs(weights[k / 2]) / nodes[ends[k]].area;
  return 0.9 / std::ranges::max(rates);
}

std::vector<double> triangles::picture_of(const std::vector<double>& values) const {
  const auto part_of = [&](int number) { return std::ranges::upper_bound(order.offsets, number); };
  std::vector<double> pixels(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) pixels[order.old_of_new[i]] = values[i];
  for (std::size_t k = 0; k < ends.size(); ++k) {
    if (part_of(ends[k]) != part_of(ends[k ^ 1U])) pixels[order.old_of_new[ends[k]]] = 0;
  }
  return pixels;
}

}  // namespace mesh
