// Automatic placement beside placement by hand, by the virtual clock, and what choosing costs.
#include <placid/core.hpp>

#include "cholesky/costs.hpp"
#include "cholesky/tiled_matrix.hpp"
#include "measure.hpp"

using namespace placid;
using cholesky::loop_order;
using cholesky::placement;

namespace bench {

namespace {

struct layout {
  const char* row;
  int devices;
  double last_speed = 1;
  const char* links = "";
  index_t n = 65536;
};

/// In simulated seconds, which are the same on every run. The policy is told neither the costs nor
/// the speeds.
double simulated_cholesky(const layout& shape, placement how, loop_order order) {
  constexpr index_t tile = 2048;
  machine where = machine::parse(std::string("sim:memory=80G,bodies=skip,") + shape.links);
  where.devices = shape.devices;
  where.clock->speeds.assign(shape.devices, 1);
  where.clock->speeds.back() = shape.last_speed;
  where.clock->costs = cholesky::costs_on_h100(tile);
  runtime rt(where);
  const cholesky::tiled_matrix a(rt, "A", shape.n, tile, how);
  a.for_each_lower_tile([&](int i, int j) {
    rt.fill(a.cells.write(a.tile(i, j)).at(a.owner(i, j).affine_data_place()), 1.0);
  });
  rt.wait();
  const double start = rt.seconds();
  cholesky::factor(rt, a, order);
  rt.wait();
  require(rt.stats().tasks_without_cost() == 0, "a task had no cost");
  return rt.seconds() - start;
}

/// Hand placement gets whichever order of the loops suits it better. Automatic placement gets the
/// example's.
void add_layout(const layout& shape) {
  add_case(std::string(shape.row) + "/placid", [shape] {
    return simulated_cholesky(shape, placement::automatic, loop_order::left_looking);
  });
  add_case(std::string(shape.row) + "/cyclic", [shape] {
    return std::min(simulated_cholesky(shape, placement::cyclic, loop_order::left_looking),
                    simulated_cholesky(shape, placement::cyclic, loop_order::right_looking));
  });
}

/// Each task updates one of 64 arrays, and reads two that all devices share. Bodies are skipped, so
/// that the simulator's threads add no noise. Both cases pay for the virtual clock.
template <bool Automatic>
double submit_among_eight() {
  constexpr int devices = 8;
  constexpr int updates = 50'000;
  runtime rt(machine::parse("sim:devices=8,bodies=skip,cost.update=100us"));
  std::vector<logical_data<double>> x(66);
  for (auto& each : x) rt.fill((each = rt.create<double>(1024)).write(), 1.0);
  const auto batch = [&] {
    for (int i = 0; i < updates; ++i) {
      rt.task(Automatic ? exec_place::device_auto() : exec_place::device(i % devices),
              task_name("update"), x[64].read(), x[65].read(), x[i % 64].rw(),
              [](stream, view<const double>, view<const double>, view<double>) {});
    }
    rt.wait();
  };
  const double seconds = median_time(updates, batch);
  require(rt.seconds() < 1.1 * 10 * updates * 100e-6 / devices,
          "the devices did not share the work");
  return seconds;
}

}  // namespace

void add_placement_cases() {
  add_layout({"even_4", 4});
  add_layout({"even_8", 8});
  add_layout({"larger_8", 8, 1, "", 98304});
  add_layout({"uneven_4", 4, 0.5});
  add_layout({"uneven_8", 8, 0.5});
  add_layout({"slow_links_4", 4, 1, "peer_link=25G"});
  add_layout({"slow_links_8", 8, 1, "peer_link=25G"});
  add_layout({"even_64", 64});
  add_case("choosing/placid", submit_among_eight<true>);
  add_case("choosing/named", submit_among_eight<false>);
}

}  // namespace bench
