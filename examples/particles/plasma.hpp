// Two cold beams of electrons that pass through each other, in a periodic line of fixed ions.
// Time is in units of the plasma frequency, and the line is 2 pi long.
#pragma once

#include <numbers>
#include <placid/core.hpp>
#include <vector>

namespace particles {

using placid::index_t;

inline constexpr double length = 2 * std::numbers::pi;
inline constexpr double time_step = 0.2;
/// At this speed, the square root of 3/8, the longest wave grows fastest. No other grows at all.
inline constexpr double beam_speed = std::numbers::sqrt3 * std::numbers::sqrt2 / 4;
/// That wave's rate of growth, by linear theory.
inline constexpr double growth_rate = std::numbers::sqrt2 / 4;

/// Each place has a stretch of the cells, and the electrons that are in those.
class plasma {
public:
  /// Whether nvcc compiled the loops.
  static bool runs_on_gpus();

  /// Each beam starts with `per_cell` electrons in every cell.
  plasma(placid::runtime& rt, index_t cells, index_t per_cell);

  void step();

  /// The amplitude of the longest wave of the field, at each step so far.
  [[nodiscard]] std::vector<double> amplitudes() const;
  /// By rows of speed, from `top` down to minus that: the electrons of the first beam in each bin,
  /// less those of the second.
  [[nodiscard]] std::vector<double> phase_space(index_t rows, index_t columns, double top) const;
  [[nodiscard]] index_t electrons() const { return x_.size(); }

private:
  /// The cells of a part's place, and `more` behind them.
  [[nodiscard]] auto cells_of_part(index_t more) const;
  void find_field();
  void note_amplitude();

  placid::runtime& rt_;
  placid::exec_place_grid grid_ = rt_.all_devices();
  index_t cells_;
  std::vector<index_t> offsets_;  // of each place's electrons

  // For each electron. Its position counts cells.
  placid::logical_data<double> x_;
  placid::logical_data<double> speed_;
  placid::logical_data<signed char> beam_;  // 1 or -1
  placid::logical_data<int> home_;          // the place that has its cell

  placid::logical_data<double> charge_;  // at the left edge of each cell
  placid::logical_data<double> field_;   // within each cell, but for a constant
  placid::logical_data<double, 0> field_sum_;
  placid::logical_data<double> amplitudes_;
};

}  // namespace particles
