// heat3d on 16 GiB, in a budget of 8 GiB and without one.
#include "heat_steps.hpp"
#include "measure.hpp"

namespace bench::chains {

using namespace placid;

constexpr index_t side = 1024 + 2;
constexpr int steps = 200;

struct add_heat {
  PLACID_FUNCTION void operator()(index_t i, index_t j, index_t k, view<const double, 3> u,
                                  double& sum) const {
    sum += u(i, j, k);
  }
};

/// Seconds for a step. If it `reduces`, the program reads the total heat every 50 steps.
double step_time(std::size_t budget, bool reduces) {
  runtime rt(machine::cuda(1));
  rt.set_budget(data_place::device(0), budget);
  heat_steps<> heat(rt, side, budget != no_budget);
  const auto sum = rt.create<double>();
  const int between = reduces ? 50 : steps;
  const auto run = [&] {
    for (int done = 0; done < steps; done += between) {
      heat.advance(between);
      if (!reduces) continue;
      rt.parallel_for(heat.interior, heat.u.read(piece), sum.reduce(op::sum), add_heat{});
      require(rt.get(sum) < static_cast<double>(heat.interior.size()), "the total heat");
    }
    rt.wait();
  };
  const double seconds = median_time(steps, run, {}, 3);
  // Every case takes the same steps.
  static const double first_corner = heat.corner_of(heat.u);
  require(first_corner > 0 && heat.corner_of(heat.u) == first_corner, "the heat");
  return seconds;
}

}  // namespace bench::chains

void bench::add_chain_cases() {
  for (const bool reduces : {false, true}) {
    const std::string row = reduces ? "chains_read" : "chains";
    add_case(row + "/in_core", [=] { return chains::step_time(placid::no_budget, reduces); });
    add_case(row + "/placid", [=] { return chains::step_time(placid::parse_size("8G"), reduces); });
  }
}
