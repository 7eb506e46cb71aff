// Factors a symmetric positive definite matrix, then reports the speed and checks the result.
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <optional>

#include "common/budget.hpp"
#include "common/command_line.hpp"
#include "common/machine.hpp"
#include "common/matrix_market.hpp"
#include "costs.hpp"
#include "tile_kernels.hpp"
#include "tiled_matrix.hpp"

using namespace placid;
using namespace cholesky;
using namespace examples;

namespace {

constexpr double residual_limit = 30;
constexpr index_t most_tiles = 1024;  // along a side: that is already 180 million tasks

struct options {
  index_t n = 0;
  index_t tile = 0;
  std::optional<std::string> input;
  bool right_looking = false;
  std::string placement = "auto";
};

/// Host tasks write each lower tile, from the file if there is one.
void load(runtime& rt, const tiled_matrix& a, const sparse_matrix* file) {
  const task_section named("load");
  a.for_each_lower_tile([&](int i, int j) {
    rt.task(task_name("load"), a.cells.write(a.tile(i, j)),
            [file, n = a.size()](view<double, 2> tile) {
              const auto [lo, hi] = tile.bounds();
              for (index_t column = lo[1]; column < hi[1]; ++column) {
                for (index_t row = lo[0]; row < hi[0]; ++row) {
                  tile(row, column) = file != nullptr ? 0 : generated_entry(n, row, column);
                }
                if (file == nullptr) continue;
                const auto& entries = file->columns[column];
                std::for_each(entries.lower_bound(lo[0]), entries.lower_bound(hi[0]),
                              [&](const auto& entry) { tile(entry.first, column) = entry.second; });
              }
            });
  });
}

/// cuBLAS and cuSOLVER take most of a second to load, which is no part of a factorisation.
void warm_up(runtime& rt, index_t n, index_t tile) {
  const tiled_matrix small(rt, "warm-up", std::min(n, 5 * tile), tile, placement::cyclic);
  load(rt, small, nullptr);
  factor(rt, small);
  rt.wait();
}

/// Such as "placed:   816 tasks on dev0, 804 on dev1".
std::string report_places(const runtime& rt, const statistics& before) {
  const statistics now = rt.stats();
  std::string text;
  for (int ordinal = -1; ordinal < rt.device_count(); ++ordinal) {
    const exec_place place = exec_place::device(ordinal);
    const std::size_t tasks = now.tasks_placed(place) - before.tasks_placed(place);
    if (tasks == 0) continue;
    text +=
        (text.empty() ? "placed:   " : ", ") + std::to_string(tasks) + " on " + place.to_string();
  }
  return text.empty() ? text : text + '\n';
}

/// A virtual clock gets an H100's costs for the tasks that it has none for.
void complete_costs(virtual_clock& clock, index_t tile) {
  for (const task_cost& each : costs_on_h100(tile)) {
    if (std::ranges::find(clock.costs, each.name, &task_cost::name) == clock.costs.end())
      clock.costs.push_back(each);
  }
}

int run(const options& chosen, const budget_option& budget) {
  std::optional<sparse_matrix> file;
  if (chosen.input) file = read_matrix_market(*chosen.input);

  machine where = usable_machine(gpu::is_built_in());
  const bool only_predicts = where.clock && where.clock->skips_bodies;
  runtime rt(where);
  host::use_one_thread_for_each_call();
  const bool on_gpu = rt.device_count() > 0 && where.type != machine::kind::simulated;
  const index_t default_n = on_gpu || only_predicts ? 16384 : 4096;
  const index_t n = file ? std::ssize(file->columns) : chosen.n > 0 ? chosen.n : default_n;
  const index_t default_tile = on_gpu || only_predicts ? 2048 : 256;
  const index_t tile = std::min(n, chosen.tile > 0 ? chosen.tile : default_tile);
  if ((n - 1) / tile >= most_tiles) {
    throw std::runtime_error("that is over " + std::to_string(most_tiles) +
                             " tiles along a side; give a larger --tile");
  }
  if (where.clock) {
    complete_costs(*where.clock, tile);
    rt = runtime(where);
  }
  std::cout << "machine:  " << rt.describe() << "\nmatrix:   " << n << " x " << n
            << ", in tiles of " << tile << std::endl;

  budget.apply(rt);
  if (on_gpu) warm_up(rt, n, tile);
  const std::size_t moved_before = rt.stats().bytes_copied();
  const placement how = chosen.placement == "cyclic" ? placement::cyclic : placement::automatic;
  const tiled_matrix a(rt, "A", n, tile, how);
  const tiled_matrix l(rt, "L", n, tile, how);
  load(rt, a, file ? &*file : nullptr);
  if (budget.is_given()) reserve_at_host(rt, l);
  copy_tiles(rt, a, l);
  rt.wait();
  const statistics loaded = rt.stats();
  const std::size_t moved_to_load = loaded.bytes_copied();

  const double start = rt.seconds();
  factor(rt, l, chosen.right_looking ? loop_order::right_looking : loop_order::left_looking);
  rt.wait();
  const double seconds = rt.seconds() - start;
  const double flops = std::pow(static_cast<double>(n), 3) / 3;
  std::cout << std::fixed << std::setprecision(1) << "speed:    " << flops / seconds / 1e9
            << " GFLOP/s, in " << std::setprecision(3) << seconds
            << (where.clock ? " s (simulated)" : " s")
            << "\nmoved:    " << moved_to_load - moved_before << " bytes to load, "
            << rt.stats().bytes_copied() - moved_to_load << " bytes to factor\n"
            << report_places(rt, loaded) << budget_option::report(rt) << std::flush;
  if (only_predicts) {
    std::cout << "residual: not checked, since no task ran\n";
    return 0;
  }

  const double error = residual(rt, a, l);
  const bool passed = error < residual_limit;
  std::cout << std::defaultfloat << "residual: " << error << (passed ? " (passed" : " (FAILED")
            << "; the limit is " << residual_limit << ")\n";
  return passed ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  command_line app("cholesky", "Tiled FP64 Cholesky factorisation.");
  options chosen;
  app.add_count("--n", chosen.n, 1 << 22, "Order of a generated matrix (4096; 16384 on a GPU)");
  app.add_count("--tile", chosen.tile, 1 << 22, "Order of a tile (256; 2048 on a GPU)");
  app.add_file("--input", chosen.input, "A symmetric positive definite Matrix Market file", "--n");
  app.add_flag("--right-looking", chosen.right_looking,
               "Submit the same tasks in right-looking order");
  app.add_choice("--placement", chosen.placement, {"auto", "cyclic"},
                 "Let the runtime place the tasks, or deal the tiles block-cyclically (auto)");
  budget_option budget(app);
  return app.parse_and_run(argc, argv, [&] { return run(chosen, budget); });
}
