// The V-cycles of NAS MG, over a grid of devices.
#pragma once

#include <placid/core.hpp>
#include <vector>

#include "nas_mg/problem.hpp"

namespace nas_mg {

class solver {
public:
  /// Whether nvcc compiled the loops.
  static bool runs_on_gpus();

  solver(placid::runtime& rt, const problem& chosen);

  /// Starts from u = 0, runs all the cycles, and returns the norm of the residual.
  double run();

private:
  using field = placid::logical_data<double, 3>;

  void restrict_to(const field& coarse, const field& fine);
  template <bool Adds>
  void prolong_to(const field& fine, const field& coarse);
  /// r = v - A u
  void find_residual(const field& r, const field& v, const field& u);
  /// r -= A u
  void update_residual(const field& r, const field& u);
  /// u += S r
  void smooth(const field& u, const field& r);
  void cycle();
  void find_norm();

  placid::runtime& rt_;
  problem problem_;
  placid::exec_place_grid grid_;
  std::vector<field> u_;  // from the coarsest level to the finest, where it is the solution
  std::vector<field> r_;
  field v_;
  placid::logical_data<double, 0> squares_;
};

}  // namespace nas_mg
