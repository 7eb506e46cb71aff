// NAS CG: an eigenvalue of a sparse matrix. It fails unless that is the published one.
#include <chrono>
#include <iomanip>
#include <iostream>

#include "common/command_line.hpp"
#include "common/launch.hpp"
#include "common/machine.hpp"
#include "nas_cg/solver.hpp"

namespace {

int run(const nas_cg::problem& chosen) {
  const nas_cg::matrix a(chosen);
  placid::runtime rt =
      examples::make_runtime(examples::usable_machine(nas_cg::solver::runs_on_gpus()));
  std::cout << "machine:  " << rt.describe() << "\nclass:    " << chosen.name << ", "
            << chosen.order << " rows, " << a.values.size() << " entries" << std::endl;
  const auto start = std::chrono::steady_clock::now();
  const auto [zeta, residual] = nas_cg::solver(rt, chosen, a).run();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::cout << "time:     " << took.count()
            << " s, with the upload of the matrix\nresidual: " << residual
            << "\nzeta:     " << std::setprecision(14) << zeta
            << (chosen.accepts(zeta) ? " (passed)\n" : " (FAILED)\n");
  return chosen.accepts(zeta) ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  examples::join_ranks();
  examples::command_line app("nas_cg", "CG from the NAS Parallel Benchmarks, over all devices.");
  std::string name = "S";
  app.add_choice("--class", name, {"S", "W", "A", "B", "C"}, "The size of the problem (S)");
  return app.parse_and_run(argc, argv,
                           [&] { return run(nas_cg::problem::of_class(name.front())); });
}
