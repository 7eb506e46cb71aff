// A dry atmosphere in two dimensions, cell by cell. The model and its numerical method are those of
// miniWeather, by Matthew Norman (Oak Ridge National Laboratory). Arrays are indexed (z, x).
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <placid/core.hpp>

namespace weather {

using placid::index_t;
using placid::view;

// SI units.
constexpr double width = 20000;
constexpr double height = 10000;
constexpr double gravity = 9.8;
constexpr double cp = 1004;
constexpr double cv = 717;
constexpr double gas_constant = 287;
constexpr double surface_pressure = 1e5;
constexpr double resting_theta = 300;
constexpr double pressure_scale = 27.562941092972592;
constexpr double hyperviscosity = 0.05;
constexpr index_t reach = 2;  // of a cell's update, in cells

/// The longest stable step on cells of this size.
inline double longest_step(double dx, double dz) {
  constexpr double fastest_wave = 450;
  constexpr double courant_number = 1.5;
  return std::fmin(dx, dz) / fastest_wave * courant_number;
}

/// From density times potential temperature.
PLACID_FUNCTION inline double pressure(double heat) {
  return pressure_scale * pow(heat, cp / cv);
}

/// The resting atmosphere at one height.
struct resting {
  double density;
  double heat;
  double pressure;

  PLACID_FUNCTION static resting at(double z) {
    const double exner = 1 - gravity * z / (cp * resting_theta);
    const double heat =
        pow(surface_pressure / pressure_scale * pow(exner, cp / gas_constant), cv / cp);
    return {heat / resting_theta, heat, weather::pressure(heat)};
  }
};

/// The resting atmosphere has an entry for every half cell, from the lowest ghost row's floor up.
PLACID_FUNCTION constexpr index_t level_of_floor(index_t row) {
  return 2 * (row + reach);
}
PLACID_FUNCTION constexpr index_t level_of_centre(index_t row) {
  return level_of_floor(row) + 1;
}

/// A cell's departure from rest, or a flux of it.
struct state {
  double density;
  double across;  // momentum
  double upward;
  double heat;

  PLACID_FUNCTION friend state operator+(const state& a, const state& b) {
    return {a.density + b.density, a.across + b.across, a.upward + b.upward, a.heat + b.heat};
  }
  PLACID_FUNCTION friend state operator*(double factor, const state& a) {
    return {factor * a.density, factor * a.across, factor * a.upward, factor * a.heat};
  }
  PLACID_FUNCTION friend state operator-(const state& a, const state& b) { return a + -1 * b; }
};

using field_in = view<const state, 2>;
using field_out = view<state, 2>;
using column = view<const resting>;

enum class scenario : std::uint8_t { thermal, collision, density_current };

struct start {
  scenario chosen;
  double dx;
  double dz;

  PLACID_FUNCTION static double bump(double x, double z, double amplitude, double centre,
                                     double half_width) {
    const double s = hypot((x - width / 2) / half_width, (z - centre) / 2000);
    const double wave = cos(std::numbers::pi * s / 2);
    return s <= 1 ? amplitude * wave * wave : 0;
  }

  [[nodiscard]] PLACID_FUNCTION double warmth(double x, double z) const {
    if (chosen == scenario::thermal) return bump(x, z, 3, 2000, 2000);
    if (chosen == scenario::density_current) return bump(x, z, -20, 5000, 4000);
    return bump(x, z, 20, 2000, 2000) + bump(x, z, -20, 8000, 2000);
  }

  /// The cell's mean, by 3 x 3 Gauss-Legendre quadrature.
  [[nodiscard]] PLACID_FUNCTION state at(index_t j, index_t i) const {
    const auto node = [](index_t cell, int k) {
      return static_cast<double>(cell) + 0.5 + k * sqrt(0.15);
    };
    const auto weight = [](int k) { return (k == 0 ? 8.0 : 5.0) / 18; };
    double heat = 0;
    for (int n = -1; n <= 1; ++n) {
      const double z = node(j, n) * dz;
      const double density = resting::at(z).density;
      for (int m = -1; m <= 1; ++m)
        heat += weight(m) * weight(n) * density * warmth(node(i, m) * dx, z);
    }
    return {0, 0, 0, heat};
  }

  PLACID_FUNCTION void operator()(index_t j, index_t i, field_out q) const { q(j, i) = at(j, i); }
};

/// One Runge-Kutta stage along x, or along z: next = base + length * (the rate of change of q).
template <bool Vertical>
struct stage {
  double length;
  double spacing;
  index_t rows;

  /// The flux through the face in the middle of four cells.
  [[nodiscard]] PLACID_FUNCTION state flux(const state* cells, const resting& rest,
                                           bool is_wall) const {
    const state mean = (1.0 / 12) * (7 * (cells[1] + cells[2]) - (cells[0] + cells[3]));
    state roughness = 3 * (cells[1] - cells[2]) + (cells[3] - cells[0]);
    const double density = mean.density + rest.density;
    const double heat = mean.heat + rest.heat;
    const double u = mean.across / density;
    const double w = is_wall ? 0 : mean.upward / density;
    if (is_wall) roughness.density = 0;
    state carried = (Vertical ? w : u) * state{density, density * u, density * w, heat};
    if (Vertical) {
      carried.upward += pressure(heat) - rest.pressure;
    } else {
      carried.across += pressure(heat);
    }
    return carried + hyperviscosity * spacing / (16 * length) * roughness;
  }

  /// Beyond the floor and the lid, the nearest cell slides along without rising.
  template <class Field, class Column>
  [[nodiscard]] PLACID_FUNCTION state in_column(const Field& q, const Column& rest, index_t j,
                                                index_t i) const {
    if (j >= 0 && j < rows) return q(j, i);
    const index_t edge = j < 0 ? 0 : rows - 1;
    const state& near = q(edge, i);
    return {near.density,
            near.across / rest(level_of_centre(edge)).density * rest(level_of_centre(j)).density, 0,
            near.heat};
  }

  template <class Field, class Column>
  [[nodiscard]] PLACID_FUNCTION state change(index_t j, index_t i, const Column& rest,
                                             const Field& q) const {
    state line[2 * reach + 1];
    for (index_t k = -reach; k <= reach; ++k)
      line[k + reach] = Vertical ? in_column(q, rest, j + k, i) : q(j, i + k);
    const state in =
        flux(line, rest(Vertical ? level_of_floor(j) : level_of_centre(j)), Vertical && j == 0);
    const state out = flux(line + 1, rest(Vertical ? level_of_floor(j + 1) : level_of_centre(j)),
                           Vertical && j == rows - 1);
    state rate = (1 / spacing) * (in - out);
    if (Vertical) rate.upward -= gravity * line[reach].density;
    return length * rate;
  }

  PLACID_FUNCTION void operator()(index_t j, index_t i, column rest, field_in q, field_in base,
                                  field_out next) const {
    next(j, i) = base(j, i) + change(j, i, rest, q);
  }
};

/// Mass and energy are summed per unit of area. The energy has no potential term, so it may rise.
struct measure {
  PLACID_FUNCTION void operator()(index_t j, index_t i, column rest, field_in q, double& mass,
                                  double& energy, double& max_w, double& max_h,
                                  double& max_abs_h) const {
    const state& cell = q(j, i);
    const double density = cell.density + rest(level_of_centre(j)).density;
    const double heat = cell.heat + rest(level_of_centre(j)).heat;
    const double temperature =
        heat / density * pow(pressure(heat) / surface_pressure, gas_constant / cp);
    mass += density;
    energy += (cell.across * cell.across + cell.upward * cell.upward) / density +
              density * cv * temperature;
    max_w = fmax(max_w, fabs(cell.upward));
    max_h = fmax(max_h, cell.heat);
    max_abs_h = fmax(max_abs_h, fabs(cell.heat));
  }
};

}  // namespace weather
