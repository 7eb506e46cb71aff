// The two-stream instability, by particles in cells. It checks how fast the wave grows.
#include <cmath>
#include <iostream>

#include "common/command_line.hpp"
#include "common/launch.hpp"
#include "common/machine.hpp"
#include "common/picture.hpp"
#include "common/progress.hpp"
#include "particles/plasma.hpp"

using namespace particles;

namespace {

// Between these steps the wave has outgrown the start's ripples, and is still small.
constexpr index_t first_linear = 80;
constexpr index_t last_linear = 130;

constexpr index_t picture_width = 400;
constexpr index_t panel_height = 130;

/// The amplitudes in red on a logarithmic scale, and the slope of linear theory in blue.
std::vector<double> growth_panel(const std::vector<double>& amplitudes) {
  constexpr double decades = 7;
  std::vector<double> panel(panel_height * picture_width);
  const auto mark = [&](index_t column, double amplitude, double colour) {
    const double row = -std::log10(amplitude) / decades * panel_height;
    if (row >= 0 && row < panel_height)
      panel[static_cast<index_t>(row) * picture_width + column] = colour;
  };
  for (index_t column = 0; column < picture_width; ++column) {
    const index_t step = column * std::ssize(amplitudes) / picture_width;
    const double since = static_cast<double>(step - last_linear) * time_step;
    mark(column, amplitudes[last_linear] * std::exp(growth_rate * since), -1);
    mark(column, amplitudes[step], 1);
  }
  return panel;
}

/// The beams' positions and speeds, above the growth of the wave.
void draw(const std::string& path, const plasma& beams, const std::vector<double>& amplitudes) {
  std::vector<double> pixels = beams.phase_space(panel_height, picture_width, 3 * beam_speed);
  for (double& each : pixels) each = std::clamp(each, -1.0, 1.0);
  std::ranges::copy(growth_panel(amplitudes), std::back_inserter(pixels));
  if (examples::is_first_rank()) examples::write_picture(path, pixels, picture_width);
}

int run(index_t cells, index_t per_cell, index_t steps, const std::optional<std::string>& picture) {
  if (steps <= last_linear)
    throw std::invalid_argument("--steps must be over 130, to measure the growth");
  if (picture) examples::require_writable(*picture);
  placid::runtime rt = examples::make_runtime(examples::usable_machine(plasma::runs_on_gpus()));
  std::cout << "machine: " << rt.describe() << std::endl;
  plasma beams(rt, cells, per_cell);
  examples::progress progress(rt);
  for (index_t step = 1; step <= steps; ++step) {
    beams.step();
    progress.after_step("step ", step, " of ", steps);
  }
  const std::vector<double> amplitudes = beams.amplitudes();
  std::cout << "speed:   "
            << static_cast<double>(beams.electrons() * steps) / progress.seconds() / 1e6
            << " million electrons/s\nmoved:   " << rt.stats().bytes_copied() << " bytes\n";
  if (picture) draw(*picture, beams, amplitudes);

  const double rate = std::log(amplitudes[last_linear] / amplitudes[first_linear]) /
                      (static_cast<double>(last_linear - first_linear) * time_step);
  const bool passed = std::abs(rate / growth_rate - 1) < 0.02;
  std::cout << "growth:  " << rate << ", and theory gives " << growth_rate
            << (passed ? " (passed)\n" : " (FAILED)\n");
  return passed ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  examples::join_ranks();
  examples::command_line app("particles", "The two-stream instability, by particles in cells.");
  index_t cells = 256;
  index_t per_cell = 1024;
  index_t steps = 240;
  std::optional<std::string> picture;
  app.add_count("--cells", cells, 1 << 24, "Cells of the field (256)");
  app.add_count("--per-cell", per_cell, 1 << 24, "Electrons of each beam in a cell (1024)");
  app.add_count("--steps", steps, 1 << 24, "Time steps (240)");
  app.add_file("--picture", picture, "Draws the beams and the wave's growth in this PNG file");
  return app.parse_and_run(argc, argv, [&] { return run(cells, per_cell, steps, picture); });
}
