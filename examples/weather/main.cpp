// Runs the atmosphere model over all devices, and checks that it kept its mass.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <map>
#include <optional>

#include "common/command_line.hpp"
#include "common/launch.hpp"
#include "common/machine.hpp"
#include "common/picture.hpp"
#include "common/progress.hpp"
#include "weather/atmosphere.hpp"

using namespace weather;

namespace {

const std::map<std::string, scenario> scenarios{{"thermal", scenario::thermal},
                                                {"collision", scenario::collision},
                                                {"density-current", scenario::density_current}};

struct options {
  std::string scenario = "thermal";
  index_t nx = 100;
  index_t nz = 50;
  double time = 400;
  std::optional<std::string> picture;
};

int run(const options& chosen) {
  placid::runtime rt = examples::make_runtime(examples::usable_machine(atmosphere::runs_on_gpus()));
  if (chosen.picture) examples::require_writable(*chosen.picture);
  std::cout << "machine: " << rt.describe() << std::endl;
  atmosphere air(rt, rt.all_devices(), scenarios.at(chosen.scenario), chosen.nx, chosen.nz);
  const diagnostics before = air.diagnose();

  examples::progress progress(rt);
  long steps = 0;
  // Rounding may leave a last step of almost no length. It still smooths as much as a full one.
  for (double time = 0; time < chosen.time; ++steps) {
    const double length =
        time + air.step_length() > chosen.time ? chosen.time - time : air.step_length();
    air.step(length);
    time += length;
    progress.after_step(time, " of ", chosen.time, " s");
  }
  const diagnostics after = air.diagnose();
  std::printf("took %.3f s, and moved %zu bytes\n", progress.seconds(), rt.stats().bytes_copied());
  const std::vector<double> warmth = chosen.picture ? air.warmth() : std::vector<double>();
  if (chosen.picture && examples::is_first_rank()) {
    const double largest = examples::write_picture(*chosen.picture, warmth, chosen.nx);
    std::printf("in the picture, full red is %+.3g K and full blue %+.3g K\n", largest, -largest);
  }

  const double mass_change = (after.mass - before.mass) / before.mass;
  const bool passed = std::abs(mass_change) < 1e-13 + 1e-16 * static_cast<double>(steps);
  if (!passed) std::printf("FAILED: the mass changed by more than rounding\n");
  std::printf("max_h=%.6e max_abs_h=%.6e\n", after.max_h, after.max_abs_h);
  std::printf("steps=%ld mass_change=%.6e energy_change=%.6e max_w=%.6e\n", steps, mass_change,
              (after.energy - before.energy) / before.energy, after.max_w);
  return passed ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  examples::join_ranks();
  examples::command_line app("weather", "A two-dimensional dry atmosphere.");
  options chosen;
  std::vector<std::string> names(scenarios.size());
  std::ranges::transform(scenarios, names.begin(), [](const auto& each) { return each.first; });
  app.add_choice("--case", chosen.scenario, names, "What disturbs the air (thermal)");
  app.add_count("--nx", chosen.nx, 1 << 20, "Cells across (100)");
  app.add_count("--nz", chosen.nz, 1 << 20, "Cells upward (50)");
  app.add_amount("--time", chosen.time, "Seconds to simulate (400)");
  app.add_file("--picture", chosen.picture,
               "A PNG file for the potential temperature's departure from 300 K");
  return app.parse_and_run(argc, argv, [&] { return run(chosen); });
}
