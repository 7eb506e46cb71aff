// A time step on a mesh, which a runtime and a plain loop can both take.
#pragma once

#include "support/lattice_mesh.hpp"
#include "support/work.hpp"

namespace placid::testing {

struct start_nodes {
  PLACID_FUNCTION void operator()(index_t i, view<word> x, view<word> y) const {
    x(i) = code_of(i * i);
    y(i) = 0;
  }
};

struct add_differences {
  PLACID_FUNCTION void operator()(index_t e, view<const int, 2> ends, view<const word> x,
                                  view<word> y) const {
    const word flux = x(ends(e, 1)) - x(ends(e, 0));
    y.combine(ends(e, 0), flux);
    y.combine(ends(e, 1), 0 - flux);
  }
};

struct apply_changes {
  PLACID_FUNCTION void operator()(index_t i, view<word> x, view<word> y) const {
    x(i) += y(i);
    y(i) = 0;
  }
};

class edge_loop {
public:
  edge_loop(runtime& rt, exec_place_grid grid, const lattice_mesh& mesh)
      : x(rt.create<word>(mesh.nodes()).named("x")),
        y(rt.create<word>(mesh.nodes()).named("y")),
        rt_(rt),
        grid_(std::move(grid)),
        mesh_(mesh),
        ends_(rt.adopt(mesh.ends.data(), mesh.edges(), 2)) {
    rt.parallel_for(blocked_at(mesh.node_offsets), grid_, x.bounds(), x.write(piece),
                    y.write(piece), start_nodes{});
  }

  void add_over_edges() {
    rt_.parallel_for(task_name("edges"), blocked_at(mesh_.edge_offsets), grid_,
                     box<1>(0, mesh_.edges()), ends_.read(piece), x.read(via(ends_)),
                     y.accumulate(op::sum, via(ends_)), add_differences{});
  }
  void step() {
    add_over_edges();
    rt_.parallel_for(blocked_at(mesh_.node_offsets), grid_, x.bounds(), x.rw(piece), y.rw(piece),
                     apply_changes{});
    ++steps_;
  }

  /// What x should be now.
  [[nodiscard]] std::vector<word> expected() const {
    std::vector<word> values(mesh_.nodes());
    for (index_t i = 0; i < mesh_.nodes(); ++i) values[i] = code_of(i * i);
    for (int step = 0; step < steps_; ++step) {
      const std::vector<word> old = values;
      for (std::size_t k = 0; k < mesh_.ends.size(); ++k)
        values[mesh_.ends[k]] += old[mesh_.ends[k ^ 1U]] - old[mesh_.ends[k]];
    }
    return values;
  }

  const logical_data<word> x;
  const logical_data<word> y;

private:
  runtime& rt_;
  const exec_place_grid grid_;
  const lattice_mesh& mesh_;
  const logical_data<const int, 2> ends_;
  int steps_ = 0;
};

/// Part p of `parts` names one node in 64 of its own, and a few of the part before it, in a ring.
inline lattice_mesh thin_ring(index_t parts, index_t nodes_each) {
  lattice_mesh ring(0, false);
  const index_t all = parts * nodes_each;
  for (index_t node = 0; node < all; node += 64) {
    ring.ends.insert(ring.ends.end(),
                     {static_cast<int>(node), static_cast<int>((node + all - 200) % all)});
    if ((node + 64) % nodes_each != 0) continue;
    ring.node_offsets.push_back(node + 64);
    ring.edge_offsets.push_back(ring.edges());
  }
  return ring;
}

}  // namespace placid::testing
