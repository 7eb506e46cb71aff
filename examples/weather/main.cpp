// Runs the atmosphere model over all devices, and checks that it kept its mass.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <map>
#include <optional>

#include "common/budget.hpp"
#include "common/checkpoints.hpp"
#include "common/command_line.hpp"
#include "common/launch.hpp"
#include "common/machine.hpp"
#include "common/picture.hpp"
#include "common/progress.hpp"
#include "weather/atmosphere.hpp"

using namespace weather;
namespace hdf5 = placid::hdf5;

template <>
hdf5::members<state> hdf5::describe<state>() {
  return {{"density", &state::density},
          {"across", &state::across},
          {"upward", &state::upward},
          {"heat", &state::heat}};
}

namespace {

const std::map<std::string, scenario> scenarios{{"thermal", scenario::thermal},
                                                {"collision", scenario::collision},
                                                {"density-current", scenario::density_current}};

struct options {
  std::string scenario = "thermal";
  index_t nx = 0;  // until they are given
  index_t nz = 0;
  double time = 400;
  std::optional<std::string> picture;
  examples::checkpoint_options files;
};

atmosphere make_atmosphere(placid::runtime& rt, const options& chosen) {
  std::vector<index_t> usual = chosen.files.saved_extents(rt, "state");
  if (usual.size() != 2) usual = {50, 100};
  return {rt, rt.all_devices(), scenarios.at(chosen.scenario), chosen.nx > 0 ? chosen.nx : usual[1],
          chosen.nz > 0 ? chosen.nz : usual[0]};
}

/// What a run needs besides its field, to go on.
struct history {
  double time;
  double first_mass;
  double first_energy;
};

history start_or_load(placid::runtime& rt, atmosphere& air, const options& chosen) {
  if (!chosen.files.load) {
    const diagnostics first = air.diagnose();
    return {0, first.mass, first.energy};
  }
  const hdf5::attributes saved = hdf5::load(rt, placid::blocked{1}, rt.all_devices(),
                                            *chosen.files.load, {{"state", air.current()}});
  air.set_steps(saved.get<index_t>("step"));
  const auto time = saved.get<double>("time");
  if (!(time >= 0 && time <= chosen.time)) {
    throw std::runtime_error(*chosen.files.load + " is at " + std::to_string(time) +
                             " s, which is not on the way to --time");
  }
  return {time, saved.get<double>("first_mass"), saved.get<double>("first_energy")};
}

void save(placid::runtime& rt, const std::string& file, const atmosphere& air,
          const history& past) {
  hdf5::save(rt, file, {{"state", air.current()}},
             {{"step", air.steps()},
              {"time", past.time},
              {"first_mass", past.first_mass},
              {"first_energy", past.first_energy}});
}

int run(const options& chosen, const examples::budget_option& budget) {
  const examples::checkpoint_options& files = chosen.files;
  files.check();
  placid::runtime rt = examples::make_runtime(examples::usable_machine(atmosphere::runs_on_gpus()));
  budget.apply(rt);
  if (chosen.picture) examples::require_writable(*chosen.picture);
  std::cout << "machine: " << rt.describe() << std::endl;
  atmosphere air = make_atmosphere(rt, chosen);
  history past = start_or_load(rt, air, chosen);

  examples::progress progress(rt, [&] {
    const placid::box<2> corner({0, 0}, {1, 1});
    files.every > 0 ? (void)rt.acquire(air.current().read(corner)) : rt.wait();
  });
  // Rounding may leave a last step of almost no length. It still smooths as much as a full one.
  for (double& time = past.time; time < chosen.time;) {
    const double length =
        time + air.step_length() > chosen.time ? chosen.time - time : air.step_length();
    air.step(length);
    time += length;
    if (files.is_due_after(air.steps()) && time < chosen.time) save(rt, *files.save, air, past);
    progress.after_step(time, " of ", chosen.time, " s");
  }
  const diagnostics after = air.diagnose();
  std::printf("took %.3f s, and moved %zu bytes\n", progress.seconds(), rt.stats().bytes_copied());
  if (budget.is_given()) std::cout << examples::budget_option::report(rt) << std::flush;
  if (files.save) save(rt, *files.save, air, past);
  rt.wait();
  const std::vector<double> warmth = chosen.picture ? air.warmth() : std::vector<double>();
  if (chosen.picture && examples::is_first_rank()) {
    const double largest =
        examples::write_picture(*chosen.picture, warmth, air.current().extent(1));
    std::printf("in the picture, full red is %+.3g K and full blue %+.3g K\n", largest, -largest);
  }

  const long steps = air.steps();
  const double mass_change = (after.mass - past.first_mass) / past.first_mass;
  const bool passed = std::abs(mass_change) < 1e-13 + 1e-16 * static_cast<double>(steps);
  if (!passed) std::printf("FAILED: the mass changed by more than rounding\n");
  std::printf("max_h=%.6e max_abs_h=%.6e\n", after.max_h, after.max_abs_h);
  std::printf("steps=%ld mass_change=%.6e energy_change=%.6e max_w=%.6e\n", steps, mass_change,
              (after.energy - past.first_energy) / past.first_energy, after.max_w);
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
  examples::budget_option budget(app);
  chosen.files.add_to(app);
  return app.parse_and_run(argc, argv, [&] { return run(chosen, budget); });
}
