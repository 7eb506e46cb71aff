// The steps of heat3d, on a cube whose inside starts hot.
#pragma once

#include "common/diffuse.hpp"

namespace bench {

/// The argument keeps the linker from taking the host's loops for those with kernels.
template <bool ForGpus = placid::detail::compiled_for_gpus>
struct heat_steps {
  /// With `pins`, the arrays get their host memory before any cell is evicted.
  heat_steps(placid::runtime& on, placid::index_t side, bool pins = false)
      : rt(on), u(rt.create<double>(side, side, side)), v(rt.create<double>(side, side, side)) {
    for (const auto& each : {u, v}) {
      if (pins) rt.prefetch(each.write().at(placid::data_place::host()));
      rt.fill(each.write(), 0.0);
    }
    rt.fill(u.write(interior), 1.0);
  }

  void advance(int steps) {
    for (int step = 0; step < steps; ++step) {
      rt.parallel_for(rt.all_devices(), interior, u.read(placid::faces(1)), v.write(placid::piece),
                      examples::diffuse{});
      std::swap(u, v);
    }
  }
  double corner_of(const placid::logical_data<double, 3>& field) {
    return rt.acquire(field.read(placid::box<3>({1, 1, 1}, {2, 2, 2})))(1, 1, 1);
  }

  placid::runtime& rt;
  placid::logical_data<double, 3> u;
  placid::logical_data<double, 3> v;
  const placid::box<3> interior = u.bounds().shrunk(1);
};

}  // namespace bench
