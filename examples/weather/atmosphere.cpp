// The model's loops.
#include "weather/atmosphere.hpp"

#include <array>

#include "common/machine.hpp"

using namespace placid;

namespace weather {

atmosphere::atmosphere(runtime& rt, exec_place_grid grid, scenario chosen, index_t nx, index_t nz)
    : rt_(rt),
      grid_(std::move(grid)),
      dx_(width / static_cast<double>(nx)),
      dz_(height / static_cast<double>(nz)),
      rest_(rt.create<resting>(level_of_floor(nz + reach)).named("resting atmosphere")),
      q_(rt.create<state>(nz, nx).named("state 1")),
      first_(rt.create<state>(nz, nx).named("state 2")),
      second_(rt.create<state>(nz, nx).named("state 3")) {
  rt.task(task_name("rest"), rest_.write(), [dz = dz_](view<resting> levels) {
    for (index_t k = 0; k < levels.size(); ++k) {
      levels(k) = resting::at(static_cast<double>(k - level_of_floor(0)) * dz / 2);
    }
  });
  rt.parallel_for(blocked{1}, grid_, task_name("start"), q_.bounds(), q_.write(piece),
                  start{chosen, dx_, dz_});
}

bool atmosphere::runs_on_gpus() {
  return examples::loops_run_on_gpus;
}

double atmosphere::step_length() const {
  return longest_step(dx_, dz_);
}

template <bool Vertical>
void atmosphere::sweep(double length) {
  const relative_region around = Vertical ? halo({reach, 0}) : halo({0, reach}).periodic(1);
  const auto run_stage = [&](const field& from, const field& to, double fraction) {
    rt_.parallel_for(blocked{1}, grid_, task_name(Vertical ? "z stage" : "x stage"), q_.bounds(),
                     rest_.read(), from.read(around), q_.read(piece), to.write(piece),
                     stage<Vertical>{length / fraction, Vertical ? dz_ : dx_, q_.extent(0)});
  };
  run_stage(q_, first_, 3);
  run_stage(first_, second_, 2);
  run_stage(second_, first_, 1);
  std::swap(q_, first_);
}

void atmosphere::step(double length) {
  const bool starts_across = steps_++ % 2 == 0;
  if (starts_across) sweep<false>(length);
  sweep<true>(length);
  if (!starts_across) sweep<false>(length);
}

diagnostics atmosphere::diagnose() const {
  std::array<logical_data<double, 0>, 5> sums;
  for (auto& each : sums) each = rt_.create<double>();
  const auto& [mass, energy, max_w, max_h, max_abs_h] = sums;
  rt_.parallel_for(blocked{1}, grid_, task_name("measure"), q_.bounds(), rest_.read(),
                   q_.read(piece), mass.reduce(op::sum), energy.reduce(op::sum),
                   max_w.reduce(op::max), max_h.reduce(op::max), max_abs_h.reduce(op::max),
                   measure{});
  return {rt_.get(mass) * dx_ * dz_, rt_.get(energy) * dx_ * dz_, rt_.get(max_w), rt_.get(max_h),
          rt_.get(max_abs_h)};
}

std::vector<double> atmosphere::warmth() const {
  const auto q = rt_.acquire(q_.read());
  const auto levels = rt_.acquire(rest_.read());
  std::vector<double> values;
  values.reserve(q.size());
  for (index_t j = q.extent(0) - 1; j >= 0; --j) {
    const resting& rest = levels(level_of_centre(j));
    for (index_t i = 0; i < q.extent(1); ++i) {
      values.push_back((q(j, i).heat + rest.heat) / (q(j, i).density + rest.density) -
                       resting_theta);
    }
  }
  return values;
}

}  // namespace weather
