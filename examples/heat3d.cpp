// Heat in a cube with cold walls: a 7-point stencil over a grid of devices. Nobody writes an
// exchange.
#include <cmath>
#include <iostream>
#include <numbers>
#include <vector>

#include "common/command_line.hpp"
#include "common/diffuse.hpp"
#include "common/launch.hpp"
#include "common/machine.hpp"
#include "common/progress.hpp"

using namespace placid;
using examples::diffuse;
using examples::diffusion;

namespace {

/// The slowest mode. It keeps its shape, and each step scales it by a known factor.
struct mode {
  double wavenumber;
  double amplitude;

  [[nodiscard]] PLACID_FUNCTION double at(index_t i, index_t j, index_t k) const {
    return amplitude * wave(i) * wave(j) * wave(k);
  }
  [[nodiscard]] PLACID_FUNCTION double wave(index_t i) const {
    return sin(wavenumber * static_cast<double>(i));
  }
};

struct start : mode {
  PLACID_FUNCTION void operator()(index_t i, index_t j, index_t k, view<double, 3> u,
                                  view<double, 3> v) const {
    u(i, j, k) = v(i, j, k) = at(i, j, k);
  }
};

struct compare : mode {
  PLACID_FUNCTION void operator()(index_t i, index_t j, index_t k, view<const double, 3> u,
                                  double& worst) const {
    const double error = fabs(u(i, j, k) - at(i, j, k));
    worst = op::max(worst, std::isnan(error) ? HUGE_VAL : error);
  }
};

/// Deals the devices over a grid of this shape, more than once each if it is larger.
exec_place_grid grid_of(const runtime& rt, const std::vector<index_t>& shape) {
  exec_place_grid all = rt.all_devices();
  if (shape.empty()) return all;
  index_t count = 1;
  for (const index_t extent : shape) count *= extent;
  std::vector<exec_place> places(count);
  for (std::size_t i = 0; i < places.size(); ++i) places[i] = all[i % all.size()];
  exec_place_grid line(places);
  if (shape.size() == 1) return line;
  return shape.size() == 2 ? line.reshape(shape[0], shape[1])
                           : line.reshape(shape[0], shape[1], shape[2]);
}

int run(index_t n, index_t steps, const std::vector<index_t>& shape) {
  runtime rt = examples::make_runtime(examples::usable_machine(examples::loops_run_on_gpus));
  const exec_place_grid grid = grid_of(rt, shape);
  std::cout << "machine: " << rt.describe() << "\nplaces:  " << grid.to_string() << std::endl;

  auto u = rt.create<double>(n + 2, n + 2, n + 2).named("u");
  auto v = rt.create<double>(n + 2, n + 2, n + 2).named("v");
  const box<3> interior = u.bounds().shrunk(1);
  const blocked split = blocked{}.over(interior);  // the walls go with the cells beside them
  const double wavenumber = std::numbers::pi / static_cast<double>(n + 1);
  rt.parallel_for(split, grid, task_name("start"), u.bounds(), u.write(piece), v.write(piece),
                  start{{wavenumber, 1}});
  rt.wait();

  examples::progress progress(rt);
  for (index_t step = 1; step <= steps; ++step) {
    rt.parallel_for(grid, task_name("diffuse"), interior, u.read(faces(1)), v.write(piece),
                    diffuse{});
    std::swap(u, v);
    progress.after_step("step ", step, " of ", steps);
  }
  rt.wait();
  const auto count = static_cast<double>(steps);
  std::cout << "speed:   "
            << static_cast<double>(interior.size()) * count / progress.seconds() / 1e6
            << " million cells/s\nmoved:   " << rt.stats().bytes_copied() << " bytes\n";

  const double amplitude = std::pow(1 - 6 * diffusion * (1 - std::cos(wavenumber)), count);
  auto worst = rt.create<double>().named("worst");
  rt.parallel_for(grid, task_name("compare"), interior, u.read(piece), worst.reduce(op::max),
                  compare{{wavenumber, amplitude}});
  const bool passed = rt.get(worst) <= 1e-14 * (count + 1) * amplitude + 1e-15;
  std::cout << "error:   " << rt.get(worst) << " at an amplitude of " << amplitude
            << (passed ? " (passed)\n" : " (FAILED)\n");
  return passed ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  examples::join_ranks();
  examples::command_line app("heat3d", "Heat in a cube, over a grid of devices.");
  index_t n = 128;
  index_t steps = 100;
  std::vector<index_t> shape;
  app.add_count("--n", n, 1 << 16, "Cells along a side (128)");
  app.add_count("--steps", steps, index_t{1} << 40, "Time steps (100)");
  app.add_shape("--grid", shape,
                "The grid's shape, such as 4, 2x2 or 2x2x2 (all devices in a line)");
  return app.parse_and_run(argc, argv, [&] { return run(n, steps, shape); });
}
