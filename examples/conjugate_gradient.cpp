// Solves A x = b by conjugate gradients with a diagonal preconditioner, with the rows over all
// devices.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <optional>
#include <vector>

#include "common/command_line.hpp"
#include "common/machine.hpp"
#include "common/matrix_market.hpp"
#include "common/progress.hpp"

using namespace placid;

namespace {

using in = view<const double>;
using out = view<double>;
using scalar_in = view<const double, 0>;

struct entry {
  double value;
  index_t column;
};

/// Compressed rows. `reach` bounds the columns: lo of those from this row on, hi of those up to it.
struct compressed_rows {
  std::vector<index_t> starts{0};
  std::vector<entry> entries;
  std::vector<double> diagonal;
  std::vector<box<1>> reach;

  void end_row() {
    const index_t row = std::ssize(diagonal);
    box<1> columns(row, std::max(row + 1, reach.empty() ? 0 : reach.back().hi[0]));
    double own = 0;
    for (const entry& each : std::span(entries).subspan(starts.back())) {
      columns = {std::min(columns.lo[0], each.column), std::max(columns.hi[0], each.column + 1)};
      if (each.column == row) own = each.value;
    }
    if (own <= 0) {
      throw std::runtime_error("the matrix is not positive definite: diagonal entry " +
                               std::to_string(row + 1) + " (counting from 1) is not positive");
    }
    starts.push_back(std::ssize(entries));
    diagonal.push_back(own);
    reach.push_back(columns);
  }

  void end_matrix() {
    for (index_t row = std::ssize(reach) - 1; row > 0; --row) {
      reach[row - 1].lo[0] = std::min(reach[row - 1].lo[0], reach[row].lo[0]);
    }
  }
};

compressed_rows poisson(index_t side) {
  compressed_rows a;
  for (index_t row = 0; row < side * side; ++row) {
    if (row >= side) a.entries.push_back({-1, row - side});
    if (row % side > 0) a.entries.push_back({-1, row - 1});
    a.entries.push_back({4, row});
    if (row % side < side - 1) a.entries.push_back({-1, row + 1});
    if (row + side < side * side) a.entries.push_back({-1, row + side});
    a.end_row();
  }
  a.end_matrix();
  return a;
}

compressed_rows from_file(const std::string& path) {
  compressed_rows a;
  for (const auto& line : examples::read_matrix_market(path).columns) {  // it is symmetric
    for (const auto& [column, value] : line) a.entries.push_back({value, column});
    a.end_row();
  }
  a.end_matrix();
  return a;
}

/// y = A x, and the product of x and y.
struct multiply {
  PLACID_FUNCTION void operator()(index_t i, view<const index_t> starts, view<const entry> entries,
                                  in x, out y, double& xy) const {
    double sum = 0;
    for (index_t k = starts(i); k < starts(i + 1); ++k)
      sum += entries(k).value * x(entries(k).column);
    y(i) = sum;
    xy += x(i) * sum;
  }
};

struct set_solution {
  PLACID_FUNCTION void operator()(index_t i, out x) const {
    x(i) = 1 + static_cast<double>(i % 5) / 4;
  }
};

struct begin_at_zero {
  PLACID_FUNCTION void operator()(index_t i, in b, in diagonal, out x, out r, out p, double& rz,
                                  double& rr) const {
    x(i) = 0;
    r(i) = b(i);
    p(i) = b(i) / diagonal(i);
    rz += r(i) * p(i);
    rr += r(i) * r(i);
  }
};

struct advance_along_p {
  PLACID_FUNCTION void operator()(index_t i, scalar_in rz, scalar_in pq, in p, in q, in diagonal,
                                  out x, out r, double& next_rz, double& rr) const {
    const double alpha = rz() / pq();
    x(i) += alpha * p(i);
    r(i) -= alpha * q(i);
    next_rz += r(i) * r(i) / diagonal(i);
    rr += r(i) * r(i);
  }
};

struct turn_p {
  PLACID_FUNCTION void operator()(index_t i, scalar_in rz, scalar_in next_rz, in r, in diagonal,
                                  out p) const {
    p(i) = r(i) / diagonal(i) + next_rz() / rz() * p(i);
  }
};

struct end_iteration {
  double small_rr;

  PLACID_FUNCTION void operator()(scalar_in pq, scalar_in rr, scalar_in next_rz, view<double, 0> rz,
                                  view<bool, 0> goes_on) const {
    rz() = next_rz();
    goes_on() = pq() > 0 && rr() > small_rr;
  }
};

struct squared_distance {
  PLACID_FUNCTION void operator()(index_t i, in a, in b, double& sum) const {
    sum += (a(i) - b(i)) * (a(i) - b(i));
  }
};

int solve(const compressed_rows& a, double tolerance, index_t most_iterations) {
  runtime rt(examples::usable_machine(examples::loops_run_on_gpus));
  const exec_place_grid grid = rt.all_devices();
  const box<1> rows(0, a.diagonal.size());
  std::cout << "machine:    " << rt.describe() << "\nmatrix:     " << rows.size() << " rows, "
            << a.entries.size() << " entries" << std::endl;

  const auto starts = rt.adopt(a.starts).named("starts");
  const auto entries = rt.adopt(a.entries).named("entries");
  const auto diagonal = rt.adopt(a.diagonal).named("diagonal");
  const auto vector = [&](const char* name) { return rt.create<double>(rows.size()).named(name); };
  const auto scalar = [&](const char* name) { return rt.create<double>().named(name); };
  const auto b = vector("b");
  const auto x = vector("x");
  const auto r = vector("r");
  const auto p = vector("p");
  const auto q = vector("q");
  const auto rz = scalar("r.z");
  const auto next_rz = scalar("next r.z");
  const auto pq = scalar("p.q");
  const auto rr = scalar("r.r");

  // What some rows need of the other arrays. A place holds, and is sent, only that.
  const auto their_starts = [](box<1> part) { return box<1>(part.lo[0], part.hi[0] + 1); };
  const auto their_entries = [&a](box<1> part) {
    return box<1>(a.starts[part.lo[0]], a.starts[part.hi[0]]);
  };
  const auto their_columns = [&a](box<1> part) {
    return box<1>(a.reach[part.lo[0]].lo[0], a.reach[part.hi[0] - 1].hi[0]);
  };
  const auto apply_a = [&](const auto& from, const auto& to, const auto& product) {
    rt.parallel_for(grid, task_name("multiply"), rows, starts.read(their_starts),
                    entries.read(their_entries), from.read(their_columns), to.write(piece),
                    product.reduce(op::sum), multiply{});
  };

  rt.parallel_for(grid, rows, x.write(piece), set_solution{});
  apply_a(x, b, pq);
  rt.parallel_for(grid, rows, b.read(piece), diagonal.read(piece), x.write(piece), r.write(piece),
                  p.write(piece), rz.reduce(op::sum), rr.reduce(op::sum), begin_at_zero{});
  const double bb = rt.get(rr);
  if (!std::isnormal(bb))
    throw std::runtime_error(
        "the matrix is singular, or its entries are too large or small to square");

  const auto goes_on = rt.create<bool>().named("goes on");
  rt.fill(goes_on.write(), true);
  const auto iterate = [&] {
    apply_a(p, q, pq);
    rt.parallel_for(grid, rows, rz.read(), pq.read(), p.read(piece), q.read(piece),
                    diagonal.read(piece), x.rw(piece), r.rw(piece), next_rz.reduce(op::sum),
                    rr.reduce(op::sum), advance_along_p{});
    rt.parallel_for(grid, rows, rz.read(), next_rz.read(), r.read(piece), diagonal.read(piece),
                    p.rw(piece), turn_p{});
    rt.single(pq.read(), rr.read(), next_rz.read(), rz.write(), goes_on.write(),
              end_iteration{tolerance * tolerance * bb});
  };

  // The device decides when to stop. The host looks in only to show progress.
  constexpr index_t between_looks = 500;
  examples::progress progress(rt);
  index_t iterations = 0;
  while (iterations < most_iterations && rt.get(goes_on)) {
    iterations +=
        rt.repeat_while(goes_on, std::min(between_looks, most_iterations - iterations), iterate);
    if (!(rt.get(pq) > 0)) throw std::runtime_error("the matrix is not positive definite");
    progress.after_wait("iteration ", iterations, ", residual ", std::sqrt(rt.get(rr) / bb));
  }
  std::cout << "iterations: " << iterations << ", in " << progress.seconds()
            << " s\nmoved:      " << rt.stats().bytes_copied() << " bytes\n";

  apply_a(x, q, pq);
  rt.parallel_for(grid, rows, b.read(piece), q.read(piece), rr.reduce(op::sum), squared_distance{});
  const double residual = std::sqrt(rt.get(rr) / bb);
  const bool passed = residual <= 10 * tolerance;
  std::cout << "residual:   " << residual << (passed ? " (passed" : " (FAILED") << "; the limit is "
            << 10 * tolerance << ")\n";
  return passed ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  examples::command_line app("conjugate_gradient", "A sparse solve over all devices.");
  index_t side = 256;
  index_t most_iterations = 100'000;
  double tolerance = 1e-8;
  std::optional<std::string> input;
  app.add_count("--n", side, 1 << 14, "Points along a side of a 2-D Poisson problem (256)");
  app.add_file("--input", input, "A symmetric positive definite Matrix Market file", "--n");
  app.add_amount("--tolerance", tolerance, "The relative residual at which to stop (1e-8)");
  app.add_count("--iterations", most_iterations, index_t{1} << 40, "The most to run (100000)");
  return app.parse_and_run(argc, argv, [&] {
    return solve(input ? from_file(*input) : poisson(side), tolerance, most_iterations);
  });
}
