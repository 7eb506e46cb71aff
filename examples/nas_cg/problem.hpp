// CG, from NASA's NAS Parallel Benchmarks by Bailey and others: its classes and its matrix.
// The facts are those of version 3.4, as GMAP's NPB-GPU has them.
#pragma once

#include <cmath>
#include <vector>

namespace nas_cg {

/// Each solve takes this many steps, whatever its residual.
inline constexpr int steps = 25;

struct problem {
  char name;
  int order;
  int entries;  // of each of the sparse vectors that the matrix is made from
  int solves;
  double shift;
  double zeta;  // as published

  [[nodiscard]] bool accepts(double found) const { return std::abs(found / zeta - 1) <= 1e-10; }

  static problem of_class(char name);
};

/// In compressed rows, whose columns ascend.
struct matrix {
  explicit matrix(const problem& chosen);

  std::vector<int> starts;
  std::vector<int> columns;
  std::vector<double> values;
};

}  // namespace nas_cg
