// The matrix is a weighted sum of the outer products of random sparse vectors, less a shift.
#include "nas_cg/problem.hpp"

#include <bit>
#include <map>
#include <stdexcept>
#include <string>

#include "common/nas_random.hpp"

namespace nas_cg {

namespace {

constexpr double least_eigenvalue = 0.1;

using sparse_vector = std::map<int, double>;

std::vector<sparse_vector> draw_vectors(const problem& chosen) {
  examples::nas_random random;
  random.next();  // the benchmark throws the first away
  const double positions = std::bit_ceil(static_cast<unsigned>(chosen.order));
  std::vector<sparse_vector> all(chosen.order);
  for (int i = 0; i < chosen.order; ++i) {
    while (std::ssize(all[i]) < chosen.entries) {
      const double value = random.next();
      const auto position = static_cast<int>(positions * random.next());
      if (position < chosen.order) all[i].emplace(position, value);
    }
    all[i][i] = 0.5;
  }
  return all;
}

}  // namespace

problem problem::of_class(char name) {
  for (const problem& each : {problem{'S', 1400, 7, 15, 10, 8.5971775078648},
                              problem{'W', 7000, 8, 15, 12, 10.362595087124},
                              problem{'A', 14000, 11, 15, 20, 17.130235054029},
                              problem{'B', 75000, 13, 75, 60, 22.712745482631},
                              problem{'C', 150000, 15, 75, 110, 28.973605592845}}) {
    if (each.name == name) return each;
  }
  throw std::invalid_argument(std::string("there is no class ") + name);
}

matrix::matrix(const problem& chosen) : starts{0} {
  const std::vector<sparse_vector> vectors = draw_vectors(chosen);
  // For each row: the vectors that have an entry there, and that entry times their weight.
  std::vector<std::vector<std::pair<int, double>>> users(chosen.order);
  for (int i = 0; i < chosen.order; ++i) {
    const double weight = std::pow(least_eigenvalue, static_cast<double>(i) / chosen.order);
    for (const auto& [row, value] : vectors[i]) users[row].emplace_back(i, weight * value);
  }
  for (int row = 0; row < chosen.order; ++row) {
    sparse_vector sums{{row, least_eigenvalue - chosen.shift}};
    for (const auto& [i, factor] : users[row]) {
      for (const auto& [column, value] : vectors[i]) sums[column] += factor * value;
    }
    for (const auto& [column, value] : sums) {
      columns.push_back(column);
      values.push_back(value);
    }
    starts.push_back(static_cast<int>(columns.size()));
  }
}

}  // namespace nas_cg
