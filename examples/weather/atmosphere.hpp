// The model's arrays and its time step, over a grid of places.
#pragma once

#include <placid/core.hpp>
#include <vector>

#include "weather/physics.hpp"

namespace weather {

struct diagnostics {
  double mass;
  double energy;
  double max_w;      // of the magnitude of the upward momentum
  double max_h;      // of the heat's departure from rest
  double max_abs_h;  // of its magnitude
};

/// Each place has a band of columns. Their halos, which go round in x, move by themselves.
class atmosphere {
public:
  using field = placid::logical_data<state, 2>;

  atmosphere(placid::runtime& rt, placid::exec_place_grid grid, scenario chosen, index_t nx,
             index_t nz);

  /// Whether nvcc compiled its loops.
  static bool runs_on_gpus();

  /// The longest stable step, in seconds.
  [[nodiscard]] double step_length() const;
  /// Submits a sweep in each direction. Which goes first alternates.
  void step(double length);

  [[nodiscard]] index_t steps() const { return steps_; }
  /// For a field that has been loaded into current().
  void set_steps(index_t taken) { steps_ = taken; }

  [[nodiscard]] const field& current() const { return q_; }
  [[nodiscard]] diagnostics diagnose() const;
  /// The potential temperature's departure from rest, by rows from the top.
  [[nodiscard]] std::vector<double> warmth() const;

private:
  template <bool Vertical>
  void sweep(double length);

  placid::runtime& rt_;
  placid::exec_place_grid grid_;
  double dx_;
  double dz_;
  placid::logical_data<resting> rest_;
  field q_;
  field first_;  // the results of a sweep's stages
  field second_;
  index_t steps_ = 0;
};

}  // namespace weather
