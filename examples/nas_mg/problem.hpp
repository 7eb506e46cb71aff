// MG, from NASA's NAS Parallel Benchmarks by Bailey and others: its classes, operators and charges.
// The facts are those of version 3.4, as GMAP's NPB-GPU has them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <placid/box.hpp>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>

#include "common/nas_random.hpp"

namespace nas_mg {

using placid::index_t;

/// A 27-point stencil, whose weight depends on how many of a neighbour's indices differ.
struct stencil {
  double centre;
  double face;
  double edge;
  double corner;

  /// at(di, dj, dk) is the neighbour at that offset. Leaving out a weight that is 0 spares its
  /// loads.
  template <bool HasFaces, bool HasCorners, class Neighbour>
  [[nodiscard]] PLACID_FUNCTION double apply(Neighbour at) const {
    const auto sides = [&](int dk) {
      return at(-1, 0, dk) + at(1, 0, dk) + at(0, -1, dk) + at(0, 1, dk);
    };
    const auto diagonals = [&](int dk) {
      return at(-1, -1, dk) + at(-1, 1, dk) + at(1, -1, dk) + at(1, 1, dk);
    };
    double sum = centre * at(0, 0, 0) + edge * (diagonals(0) + sides(-1) + sides(1));
    if constexpr (HasFaces) sum += face * (sides(0) + at(0, 0, -1) + at(0, 0, 1));
    if constexpr (HasCorners) sum += corner * (diagonals(-1) + diagonals(1));
    return sum;
  }
};

/// The operator A.
template <class Neighbour>
PLACID_FUNCTION double laplacian(Neighbour at) {
  return stencil{-8.0 / 3, 0, 1.0 / 6, 1.0 / 12}.apply<false, true>(at);
}

/// A coarse point, from the fine ones around it.
template <class Neighbour>
PLACID_FUNCTION double restricted(Neighbour at) {
  return stencil{1.0 / 2, 1.0 / 4, 1.0 / 8, 1.0 / 16}.apply<true, true>(at);
}

/// The fine point (i, j, k), from at(I, J, K) on the coarse level. An odd index lies on a coarse
/// one, and an even index between two.
template <class Index, class Coarse>
PLACID_FUNCTION double prolonged(Index i, Index j, Index k, Coarse at) {
  const auto along_k = [&](Index ci, Index cj) {
    return at(ci, cj, (k - 1) >> 1) + at(ci, cj, k >> 1);
  };
  const auto along_j = [&](Index ci) { return along_k(ci, (j - 1) >> 1) + along_k(ci, j >> 1); };
  return (along_j((i - 1) >> 1) + along_j(i >> 1)) / 8;
}

struct problem {
  char name;
  int levels;  // the finest has 2^levels points a side
  int cycles;
  stencil smoother;
  double norm;  // as published

  [[nodiscard]] index_t side() const { return index_t{1} << levels; }
  [[nodiscard]] bool accepts(double found) const { return std::abs(found / norm - 1) <= 1e-8; }

  static problem of_class(char name) {
    constexpr stencil first{-3.0 / 8, 1.0 / 32, -1.0 / 64, 0};
    constexpr stencil second{-3.0 / 17, 1.0 / 33, -1.0 / 61, 0};
    for (const problem& each : {problem{'S', 5, 4, first, 0.5307707005734e-04},
                                problem{'W', 7, 4, first, 0.6467329375339e-05},
                                problem{'A', 8, 4, first, 0.2433365309069e-05},
                                problem{'B', 8, 20, second, 0.1800564401355e-05},
                                problem{'C', 9, 20, second, 0.5706732285740e-06}}) {
      if (each.name == name) return each;
    }
    throw std::invalid_argument(std::string("there is no class ") + name);
  }
};

/// The right-hand side: +1 at the ten points with the largest random numbers, and -1 at the ten
/// with the smallest. Points are numbered with the last index fastest.
struct charges {
  static constexpr std::size_t count = 10;

  explicit charges(index_t side) {
    std::set<std::pair<std::uint64_t, index_t>> extremes;
    examples::nas_random random;
    std::uint64_t low = UINT64_MAX;  // numbers between these two are in neither ten
    std::uint64_t high = 0;
    for (index_t point = 0; point < side * side * side; ++point) {
      const std::uint64_t number = random.next_bits();
      if (low < number && number < high) continue;
      extremes.emplace(number, point);
      if (extremes.size() <= 2 * count) continue;
      const auto above = extremes.erase(std::next(extremes.begin(), count));
      low = std::prev(above)->first;
      high = above->first;
    }
    std::ranges::transform(extremes, points, &std::pair<std::uint64_t, index_t>::second);
  }

  [[nodiscard]] PLACID_FUNCTION double at(index_t point) const {
    for (std::size_t i = 0; i < 2 * count; ++i) {
      if (points[i] == point) return i < count ? -1 : 1;
    }
    return 0;
  }

  index_t points[2 * count]{};
};

}  // namespace nas_mg
