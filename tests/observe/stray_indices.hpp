// Tests of stray indices, for each kind of build that must find them without being asked.
#pragma once

#include "support/machines.hpp"

namespace placid::testing {

/// `Build` tells the instances of different builds apart.
template <class Build>
struct stray_bodies {
  struct read_beside {
    index_t di;
    index_t dj;

    PLACID_FUNCTION void operator()(index_t i, index_t j, view<const double, 2> from,
                                    view<double, 2> to) const {
      to(i, j) = from(i + di, j + dj);
    }
  };

  struct add_directly {
    PLACID_FUNCTION void operator()(index_t /*i*/, view<double> to) const { to(0) += 1; }
  };

  template <class Region>
  static void shift(runtime& rt, const Region& declared, read_beside body) {
    const auto u = rt.create<double>(8, 8).named("u");
    const exec_place_grid all = rt.all_devices();
    rt.fill(u.write(), 1.0);
    rt.parallel_for(task_name("shift"), exec_place_grid({all[0], all[all.size() - 1]}),
                    u.bounds().shrunk(2), u.read(declared), rt.create<double>(8, 8).write(piece),
                    body);
    rt.wait();
  }

  static void expect_them_found_in_loops(runtime& rt) {
    shift(rt, halo(1), {1, -1});
    shift(rt, faces(1), {-1, 0});
    const auto shifting = [&](auto declared, read_beside body) {
      return [&rt, declared, body] { shift(rt, declared, body); };
    };
    EXPECT_THAT(shifting(halo(1), {-2, 0}),
                throws<task_error>("\"shift\"", "of \"u\" is outside its declared region"));
    EXPECT_THAT(shifting(faces(1), {1, 1}), throws<task_error>("halo() has the corners too"));
    EXPECT_THAT(shifting([](box<2> part) { return part.grown(3); }, {0, 3}),
                throws<task_error>(", 8) of \"u\""));

    const auto sums = rt.create<double>(8).named("sums");
    rt.fill(sums.write(), 0.0);
    rt.parallel_for(sums.bounds(), sums.accumulate(op::sum), add_directly{});
    EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("\"sums\"", "allows only combine()"));
  }

  static void expect_them_found_on_the_host(runtime& rt) {
    const auto x = rt.create<double>(8).named("x");
    const auto overrun = [&] {
      rt.task(x.write(box<1>(0, 4)), [](view<double> to) { to(4) = 0; });
    };
    for (const bool is_recorded : {false, true}) {
      is_recorded ? rt.record(overrun).replay() : overrun();
      EXPECT_THAT([&] { rt.wait(); }, throws<task_error>("index (4) of \"x\""));
    }
    EXPECT_THAT([&] { rt.acquire(x.write(box<1>(2, 4)))(1) = 0; },
                throws<usage_error>("index (1) of \"x\" is outside its declared region [2,4)"));
  }
};

}  // namespace placid::testing
