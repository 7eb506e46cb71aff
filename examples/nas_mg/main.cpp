// NAS MG: multigrid on a periodic cube. It fails unless its norm is the published one.
#include <chrono>
#include <iomanip>
#include <iostream>

#include "common/command_line.hpp"
#include "common/launch.hpp"
#include "common/machine.hpp"
#include "nas_mg/solver.hpp"

namespace {

int run(const nas_mg::problem& chosen) {
  placid::runtime rt =
      examples::make_runtime(examples::usable_machine(nas_mg::solver::runs_on_gpus()));
  std::cout << "machine: " << rt.describe() << "\nclass:   " << chosen.name << ", " << chosen.side()
            << " points a side, " << chosen.cycles << " cycles" << std::endl;
  nas_mg::solver cycles(rt, chosen);
  rt.wait();
  const auto start = std::chrono::steady_clock::now();
  const double norm = cycles.run();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::cout << "time:    " << took.count()
            << " s, with the first use of every kernel and array\nnorm:    " << std::scientific
            << std::setprecision(12) << norm
            << (chosen.accepts(norm) ? " (passed)\n" : " (FAILED)\n");
  return chosen.accepts(norm) ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  examples::join_ranks();
  examples::command_line app("nas_mg", "MG from the NAS Parallel Benchmarks, over all devices.");
  std::string name = "S";
  app.add_choice("--class", name, {"S", "W", "A", "B", "C"}, "The size of the problem (S)");
  return app.parse_and_run(argc, argv,
                           [&] { return run(nas_mg::problem::of_class(name.front())); });
}
