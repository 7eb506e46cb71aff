// The inverse iteration of NAS CG, over a grid of devices.
#pragma once

#include <placid/core.hpp>

#include "nas_cg/problem.hpp"

namespace nas_cg {

class solver {
public:
  /// Whether nvcc compiled the loops.
  static bool runs_on_gpus();

  /// The matrix must outlive it.
  solver(placid::runtime& rt, const problem& chosen, const matrix& a);

  struct result {
    double zeta;
    double residual;  // of the last solve
  };

  /// Starts from all ones, and runs all the solves.
  result run();

  // These three are its steps. Only the last waits.

  void start();
  /// Solves A z = x, and then makes x the unit vector along z.
  void solve();
  result last_result();

  // nvcc takes no lambdas for kernels in private functions.

  using vector = placid::logical_data<double>;
  using scalar = placid::logical_data<double, 0>;

  /// q = A p, and p.q
  void multiply(const vector& p);
  /// One of conjugate gradients. It takes r.r from `before`, and leaves the new one in `after`.
  void step(const scalar& before, const scalar& after);

private:
  placid::runtime& rt_;
  problem problem_;
  placid::exec_place_grid grid_ = rt_.all_devices();
  placid::box<1> rows_{0, problem_.order};
  placid::logical_data<const int> starts_;
  placid::logical_data<const int> columns_;
  placid::logical_data<const double> values_;
  vector x_, z_, r_, p_, q_;
  scalar rho_[2], pq_, error_, xz_, zz_;
};

}  // namespace nas_cg
