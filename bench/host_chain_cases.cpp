// heat3d at 512³ on the host, beside the same loops under OpenMP.
#include <memory>

#include "heat_steps.hpp"
#include "measure.hpp"

namespace bench::host_chains {

using placid::index_t;

constexpr index_t side = 512 + 2;
constexpr int steps = 48;
constexpr int repeats = 3;

/// Both systems take the same steps, so they must agree to the bit.
void check_corner(double corner) {
  static const double first = corner;
  require(corner > 0 && corner < 1 && corner == first, "the heat");
}

double with_placid() {
  placid::runtime rt(placid::machine::host());
  heat_steps<> heat(rt, side);
  const auto run = [&] {
    heat.advance(steps);
    rt.wait();
  };
  const double seconds = median_time(steps, run, {}, repeats);
  check_corner(heat.corner_of(heat.u));
  return seconds;
}

void diffuse_plane(const double* __restrict u, double* __restrict v) {
  for (index_t j = 1; j < side - 1; ++j) {
    for (index_t at = j * side + 1; at < (j + 1) * side - 1; ++at) {
      const double around = u[at - side * side] + u[at + side * side] + u[at - side] +
                            u[at + side] + u[at - 1] + u[at + 1];
      v[at] = u[at] + examples::diffusion * (around - 6 * u[at]);
    }
  }
}

double with_openmp() {
  auto u = std::make_unique_for_overwrite<double[]>(side * side * side);
  auto v = std::make_unique_for_overwrite<double[]>(side * side * side);
  const auto is_inside = [](index_t i) { return 0 < i && i < side - 1; };
#pragma omp parallel for
  for (index_t at = 0; at < side * side * side; ++at) {
    u[at] =
        is_inside(at / side / side) && is_inside(at / side % side) && is_inside(at % side) ? 1 : 0;
    v[at] = 0;
  }
  const auto run = [&] {
    for (int step = 0; step < steps; ++step) {
#pragma omp parallel for
      for (index_t i = 1; i < side - 1; ++i)
        diffuse_plane(&u[i * side * side], &v[i * side * side]);
      std::swap(u, v);
    }
  };
  const double seconds = median_time(steps, run, {}, repeats);
  check_corner(u[side * side + side + 1]);
  return seconds;
}

}  // namespace bench::host_chains

void bench::add_host_chain_cases() {
  add_case("host_heat/placid", host_chains::with_placid);
  add_case("host_heat/openmp", host_chains::with_openmp);
}
