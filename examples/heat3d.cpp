// Heat in a cube with cold walls: a 7-point stencil over a grid of devices. Nobody writes an
// exchange.
#include <cmath>
#include <iostream>
#include <numbers>
#include <vector>

#include "common/budget.hpp"
#include "common/checkpoints.hpp"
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

struct options {
  index_t n = 0;  // until it is given
  index_t steps = 100;
  std::vector<index_t> shape;
  examples::checkpoint_options files;
};

index_t cells_along_a_side(runtime& rt, const options& chosen) {
  if (chosen.n > 0) return chosen.n;
  const std::vector<index_t> saved = chosen.files.saved_extents(rt, "u");
  return saved.empty() ? 128 : std::max<index_t>(saved.front() - 2, 1);
}

/// Compares the field with the mode, as it should be after so many steps.
bool check(runtime& rt, const exec_place_grid& grid, const logical_data<double, 3>& u,
           double wavenumber, index_t steps) {
  const auto count = static_cast<double>(steps);
  const double amplitude = std::pow(1 - 6 * diffusion * (1 - std::cos(wavenumber)), count);
  auto worst = rt.create<double>().named("worst");
  rt.parallel_for(grid, task_name("compare"), u.bounds().shrunk(1), u.read(piece),
                  worst.reduce(op::max), compare{{wavenumber, amplitude}});
  const bool passed = rt.get(worst) <= 1e-14 * (count + 1) * amplitude + 1e-15;
  std::cout << "error:   " << rt.get(worst) << " at an amplitude of " << amplitude
            << (passed ? " (passed)\n" : " (FAILED)\n");
  return passed;
}

int run(const options& chosen, const examples::budget_option& budget) {
  const examples::checkpoint_options& files = chosen.files;
  files.check();
  runtime rt = examples::make_runtime(examples::usable_machine(examples::loops_run_on_gpus));
  budget.apply(rt);
  const exec_place_grid grid = grid_of(rt, chosen.shape);
  std::cout << "machine: " << rt.describe() << "\nplaces:  " << grid.to_string() << std::endl;

  const index_t n = cells_along_a_side(rt, chosen);
  auto u = rt.create<double>(n + 2, n + 2, n + 2).named("u");
  auto v = rt.create<double>(n + 2, n + 2, n + 2).named("v");
  const box<3> interior = u.bounds().shrunk(1);
  const blocked split = blocked{}.over(interior);  // the walls go with the cells beside them
  const double wavenumber = std::numbers::pi / static_cast<double>(n + 1);
  hdf5::attributes state{{"step", 0}, {"start", "the slowest mode"}};
  if (files.load) {
    state = hdf5::load(rt, split, grid, *files.load, {{"u", u}});
    rt.copy(u.read(), v.write());  // for its walls
  } else {
    rt.parallel_for(split, grid, task_name("start"), u.bounds(), u.write(piece), v.write(piece),
                    start{{wavenumber, 1}});
  }
  const index_t first = state.contains("step") ? state.get<index_t>("step") : 0;
  if (first < 0 || first > chosen.steps) {
    throw std::runtime_error(*files.load + " is at step " + std::to_string(first) +
                             ", which is not on the way to --steps " +
                             std::to_string(chosen.steps));
  }
  const auto save = [&](index_t step) {
    state.set("step", step);
    hdf5::save(rt, *files.save, {{"u", u}}, state);
  };
  rt.wait();

  const auto wait_for_step = [&] {
    files.every > 0 ? (void)rt.acquire(u.read(box<3>({1, 1, 1}, {2, 2, 2}))) : rt.wait();
  };
  examples::progress progress(rt, wait_for_step);
  for (index_t step = first + 1; step <= chosen.steps; ++step) {
    rt.parallel_for(grid, task_name("diffuse"), interior, u.read(faces(1)), v.write(piece),
                    diffuse{});
    std::swap(u, v);
    if (files.is_due_after(step) && step < chosen.steps) save(step);
    progress.after_step("step ", step, " of ", chosen.steps);
  }
  wait_for_step();
  const double cells =
      static_cast<double>(interior.size()) * static_cast<double>(chosen.steps - first);
  std::cout << "speed:   " << cells / progress.seconds() / 1e6
            << " million cells/s\nmoved:   " << rt.stats().bytes_copied() << " bytes\n";
  if (budget.is_given()) std::cout << examples::budget_option::report(rt);
  if (files.save) save(chosen.steps);
  rt.wait();

  // A field from another program has no known answer.
  return !state.contains("start") || check(rt, grid, u, wavenumber, chosen.steps) ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  examples::join_ranks();
  examples::command_line app("heat3d", "Heat in a cube, over a grid of devices.");
  options chosen;
  app.add_count("--n", chosen.n, 1 << 16, "Cells along a side (128)");
  app.add_count("--steps", chosen.steps, index_t{1} << 40, "The time step to stop after (100)");
  app.add_shape("--grid", chosen.shape,
                "The grid's shape, such as 4, 2x2 or 2x2x2 (all devices in a line)");
  examples::budget_option budget(app);
  chosen.files.add_to(app);
  return app.parse_and_run(argc, argv, [&] { return run(chosen, budget); });
}
