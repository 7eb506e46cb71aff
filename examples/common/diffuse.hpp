// One step of heat3d, which a benchmark times too.
#pragma once

#include <placid/core.hpp>

namespace examples {

inline constexpr double diffusion = 0.125;  // stable up to 1/6

struct diffuse {
  PLACID_FUNCTION void operator()(placid::index_t i, placid::index_t j, placid::index_t k,
                                  placid::view<const double, 3> u,
                                  placid::view<double, 3> v) const {
    const double around = u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) + u(i, j + 1, k) +
                          u(i, j, k - 1) + u(i, j, k + 1);
    v(i, j, k) = u(i, j, k) + diffusion * (around - 6 * u(i, j, k));
  }
};

}  // namespace examples
