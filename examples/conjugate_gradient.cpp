// Solves A x = b by conjugate gradients with a diagonal preconditioner, with the rows over all
// devices.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <optional>
#include <vector>

#include "common/command_line.hpp"
#include "common/graph_partition.hpp"
#include "common/machine.hpp"
#include "common/matrix_market.hpp"
#include "common/progress.hpp"

using namespace placid;

namespace {

using in = view<const double>;
using out = view<double>;
using scalar_in = view<const double, 0>;

struct compressed_rows {
  std::vector<index_t> starts{0};
  std::vector<int> columns;
  std::vector<double> values;
  std::vector<double> diagonal;
  std::vector<index_t> offsets;  // of the parts

  void add(index_t column, double value) {
    columns.push_back(static_cast<int>(column));
    values.push_back(value);
  }
  void end_row(double own) {
    starts.push_back(std::ssize(values));
    diagonal.push_back(own);
  }
};

compressed_rows poisson(index_t side, int parts) {
  compressed_rows a;
  for (int part = 0; part <= parts; ++part) a.offsets.push_back(side * side * part / parts);
  for (index_t row = 0; row < side * side; ++row) {
    if (row >= side) a.add(row - side, -1);
    if (row % side > 0) a.add(row - 1, -1);
    a.add(row, 4);
    if (row % side < side - 1) a.add(row + 1, -1);
    if (row + side < side * side) a.add(row + side, -1);
    a.end_row(4);
  }
  return a;
}

/// The rows are put in an order that leaves few entries between the parts.
compressed_rows from_file(const std::string& path, int parts) {
  const auto lines = examples::read_matrix_market(path).columns;  // it is symmetric
  std::vector<std::vector<int>> neighbours(lines.size());
  for (index_t row = 0; row < std::ssize(lines); ++row) {
    if (!lines[row].contains(row) || lines[row].at(row) <= 0) {
      throw std::runtime_error("the matrix is not positive definite: diagonal entry " +
                               std::to_string(row + 1) + " (counting from 1) is not positive");
    }
    for (const auto& [column, value] : lines[row]) {
      if (column != row) neighbours[row].push_back(static_cast<int>(column));
    }
  }
  const examples::node_order order = examples::partition_graph(neighbours, parts);
  compressed_rows a;
  a.offsets = order.offsets;
  for (const int row : order.old_of_new) {
    for (const auto& [column, value] : lines[row]) a.add(order.new_of_old[column], value);
    a.end_row(lines[row].at(row));
  }
  return a;
}

/// y = A x, and the product of x and y.
struct multiply {
  PLACID_FUNCTION void operator()(index_t i, view<const index_t> starts, view<const int> columns,
                                  in values, in x, out y, double& xy) const {
    double sum = 0;
    for (index_t k = starts(i); k < starts(i + 1); ++k) sum += values(k) * x(columns(k));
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

int solve(runtime& rt, const compressed_rows& a, double tolerance, index_t most_iterations) {
  const exec_place_grid grid = rt.all_devices();
  const box<1> rows(0, a.diagonal.size());
  std::cout << "machine:    " << rt.describe() << "\nmatrix:     " << rows.size() << " rows, "
            << a.values.size() << " entries" << std::endl;

  const auto starts = rt.adopt(a.starts).named("starts");
  const auto columns = rt.adopt(a.columns).named("columns");
  const auto values = rt.adopt(a.values).named("values");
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

  const blocked_at split(a.offsets);
  const auto for_rows = [&](const auto&... arguments) {
    rt.parallel_for(split, grid, rows, arguments...);
  };
  // A place holds only its own rows, and is sent only the columns that they name.
  const auto apply_a = [&](const auto& from, const auto& to, const auto& product) {
    for_rows(task_name("multiply"), starts.read(halo(1)), columns.read(segments(starts)),
             values.read(segments(starts)), from.read(via(columns, starts)), to.write(piece),
             product.reduce(op::sum), multiply{});
  };

  for_rows(x.write(piece), set_solution{});
  apply_a(x, b, pq);
  for_rows(b.read(piece), diagonal.read(piece), x.write(piece), r.write(piece), p.write(piece),
           rz.reduce(op::sum), rr.reduce(op::sum), begin_at_zero{});
  const double bb = rt.get(rr);
  if (!std::isnormal(bb))
    throw std::runtime_error(
        "the matrix is singular, or its entries are too large or small to square");

  const auto goes_on = rt.create<bool>().named("goes on");
  rt.fill(goes_on.write(), true);
  const auto iterate = [&] {
    apply_a(p, q, pq);
    for_rows(rz.read(), pq.read(), p.read(piece), q.read(piece), diagonal.read(piece), x.rw(piece),
             r.rw(piece), next_rz.reduce(op::sum), rr.reduce(op::sum), advance_along_p{});
    for_rows(rz.read(), next_rz.read(), r.read(piece), diagonal.read(piece), p.rw(piece), turn_p{});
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
  for_rows(b.read(piece), q.read(piece), rr.reduce(op::sum), squared_distance{});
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
    runtime rt(examples::usable_machine(examples::loops_run_on_gpus));
    const auto parts = static_cast<int>(rt.all_devices().size());
    return solve(rt, input ? from_file(*input, parts) : poisson(side, parts), tolerance,
                 most_iterations);
  });
}
