// Heat in an insulated square, by finite volumes on an unstructured mesh over all devices.
#include <cmath>
#include <iostream>
#include <numbers>

#include "common/command_line.hpp"
#include "common/machine.hpp"
#include "common/picture.hpp"
#include "common/progress.hpp"
#include "mesh/triangles.hpp"

using namespace placid;

namespace {

using std::numbers::pi;
using nodes_in = view<const mesh::node>;

/// The exact solution. Its wave keeps its shape, and fades.
struct solution {
  double amplitude;

  [[nodiscard]] PLACID_FUNCTION double at(const mesh::node& where) const {
    return 1 + amplitude * cos(pi * where.x) * cos(2 * pi * where.y);
  }
};

struct start : solution {
  PLACID_FUNCTION void operator()(index_t i, nodes_in nodes, view<double> u,
                                  view<double> gain) const {
    u(i) = at(nodes(i));
    gain(i) = 0;
  }
};

/// What one volume loses, the other gains.
struct exchange_heat {
  PLACID_FUNCTION void operator()(index_t e, view<const int, 2> ends, view<const double> weights,
                                  view<const double> u, view<double> gain) const {
    const double flux = weights(e) * (u(ends(e, 1)) - u(ends(e, 0)));
    gain.combine(ends(e, 0), flux);
    gain.combine(ends(e, 1), -flux);
  }
};

struct advance_time {
  double step;

  PLACID_FUNCTION void operator()(index_t i, nodes_in nodes, view<double> u,
                                  view<double> gain) const {
    u(i) += step * gain(i) / nodes(i).area;
    gain(i) = 0;
  }
};

struct measure : solution {
  PLACID_FUNCTION void operator()(index_t i, nodes_in nodes, view<const double> u, double& heat,
                                  double& worst) const {
    heat += nodes(i).area * u(i);
    worst = op::max(worst, fabs(u(i) - at(nodes(i))));
  }
};

struct choices {
  index_t side = 256;
  double time = 0.005;
  std::optional<std::string> picture;
};

void draw(runtime& rt, const mesh::triangles& cells, const logical_data<double>& u,
          const choices& chosen) {
  const auto held = rt.acquire(u.read());
  std::vector<double> wave(u.size());
  for (index_t i = 0; i < u.size(); ++i) wave[i] = held(i) - 1;
  if (examples::is_first_rank())
    examples::write_picture(*chosen.picture, cells.picture_of(wave), chosen.side + 1);
}

int run(const choices& chosen) {
  if (chosen.picture) examples::require_writable(*chosen.picture);
  runtime rt = examples::make_runtime(examples::usable_machine(examples::loops_run_on_gpus));
  const exec_place_grid grid = rt.all_devices();
  const mesh::triangles cells(static_cast<int>(chosen.side), static_cast<int>(grid.size()));
  const double count = std::ceil(chosen.time / cells.stable_step());
  if (count > 1e12) throw std::runtime_error("--time needs over 10^12 steps");
  const auto steps = static_cast<index_t>(count);
  std::cout << "machine: " << rt.describe() << "\nmesh:    " << cells.nodes.size() << " nodes, "
            << cells.weights.size() << " edges, " << steps << " steps" << std::endl;

  const auto nodes = rt.adopt(cells.nodes).named("nodes");
  const auto weights = rt.adopt(cells.weights).named("weights");
  const auto ends = rt.adopt(cells.ends.data(), weights.size(), 2).named("ends");
  const auto u = rt.create<double>(nodes.size()).named("u");
  const auto gain = rt.create<double>(nodes.size()).named("gain");
  const auto heat = rt.create<double>().named("heat");
  const auto worst = rt.create<double>().named("worst");
  const blocked_at by_node(cells.order.offsets);
  const blocked_at by_edge(cells.edge_offsets);
  const auto compare_with = [&](solution exact) {
    rt.parallel_for(by_node, grid, u.bounds(), nodes.read(piece), u.read(piece),
                    heat.reduce(op::sum), worst.reduce(op::max), measure{exact});
    return rt.get(heat);
  };

  rt.parallel_for(by_node, grid, u.bounds(), nodes.read(piece), u.write(piece), gain.write(piece),
                  start{{1}});
  const double first_heat = compare_with({1});
  examples::progress progress(rt);
  for (index_t step = 1; step <= steps; ++step) {
    rt.parallel_for(by_edge, grid, task_name("exchange"), weights.bounds(), ends.read(piece),
                    weights.read(piece), u.read(via(ends)), gain.accumulate(op::sum, via(ends)),
                    exchange_heat{});
    rt.parallel_for(by_node, grid, task_name("advance"), u.bounds(), nodes.read(piece), u.rw(piece),
                    gain.rw(piece), advance_time{chosen.time / count});
    progress.after_step("step ", step, " of ", steps);
  }
  const double lost = std::abs(compare_with({std::exp(-5 * pi * pi * chosen.time)}) - first_heat);
  std::cout << "speed:   " << static_cast<double>(weights.size()) * count / progress.seconds() / 1e6
            << " million edges/s\nmoved:   " << rt.stats().bytes_copied() << " bytes\n";
  if (chosen.picture) draw(rt, cells, u, chosen);

  // The scheme is of second order in the spacing.
  const double limit = 12 / static_cast<double>(chosen.side * chosen.side);
  const bool passed = rt.get(worst) <= limit && lost <= 1e-12;
  std::cout << "heat:    changed by " << lost << "\nerror:   " << rt.get(worst)
            << ", and the limit is " << limit << (passed ? " (passed)\n" : " (FAILED)\n");
  return passed ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  examples::join_ranks();
  examples::command_line app("mesh", "Heat on an unstructured mesh, over all devices.");
  choices chosen;
  app.add_count("--n", chosen.side, 1 << 12, "Cells along a side, each of two triangles (256)");
  app.add_amount("--time", chosen.time, "How long the heat spreads (0.005)");
  app.add_file("--picture", chosen.picture,
               "A PNG file for the result, with the parts' borders in white");
  return app.parse_and_run(argc, argv, [&] { return run(chosen); });
}
