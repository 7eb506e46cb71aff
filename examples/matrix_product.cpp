// C -= A Bᵀ, over windows of three single arrays that need not fit a device.
#include <cmath>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <vector>

#include "cholesky/tile_kernels.hpp"
#include "common/budget.hpp"
#include "common/command_line.hpp"
#include "common/machine.hpp"
#include "common/progress.hpp"

using namespace placid;

namespace {

using matrix = logical_data<double, 2>;
using window_in = view<const double, 2>;
using window_out = view<double, 2>;

/// Small whole numbers, so that every sum is exact in any order.
double entry(int which, index_t i, index_t j) {
  return static_cast<double>((i * (3 + 2 * which) + j * 7 + i / 5 * (j / 3 + which)) % 9 - 4);
}

/// Weights for the check. A wrong entry of C changes its row's weighted sum.
double weight(index_t j) {
  return static_cast<double>(1 + j % 13);
}

const either subtract_product{
    [](stream s, window_in a, window_in b, window_out c) {
      s.local<cholesky::gpu>([s] { return cholesky::gpu(s); }).gemm(a, b, c);
    },
    [](window_in a, window_in b, window_out c) { cholesky::host::gemm(a, b, c); }};

struct tiling {
  index_t n;
  index_t side;

  [[nodiscard]] box<2> at(index_t i, index_t j) const {
    return {{i, j}, {std::min(i + side, n), std::min(j + side, n)}};
  }

  template <class Action>
  void for_each(Action action) const {
    for (index_t j = 0; j < n; j += side) {
      for (index_t i = 0; i < n; i += side) action(i, j);
    }
  }
};

matrix generate(runtime& rt, const tiling& windows, int which, const char* name) {
  matrix made = rt.create<double>(column_major, windows.n, windows.n).named(name);
  windows.for_each([&](index_t row, index_t column) {
    rt.task(task_name("generate"), made.write(windows.at(row, column)), [which](window_out cells) {
      const auto [lo, hi] = cells.bounds();
      for (index_t j = lo[1]; j < hi[1]; ++j) {
        for (index_t i = lo[0]; i < hi[0]; ++i) cells(i, j) = entry(which, i, j);
      }
    });
  });
  return made;
}

/// The weighted sums of C's rows, against those of C₀ - A Bᵀ, which cost only n² steps.
bool is_right(runtime& rt, const tiling& windows, const matrix& c) {
  const index_t n = windows.n;
  std::vector<double> weighted_b(n);
  std::vector<double> expected(n);
  for (index_t k = 0; k < n; ++k) {
    for (index_t j = 0; j < n; ++j) weighted_b[k] += entry(1, j, k) * weight(j);
    for (index_t i = 0; i < n; ++i)
      expected[i] += entry(2, i, k) * weight(k) - entry(0, i, k) * weighted_b[k];
  }
  std::vector<double> found(n);
  windows.for_each([&](index_t row, index_t column) {
    const auto cells = rt.acquire(c.read(windows.at(row, column)));
    const auto [lo, hi] = cells.bounds();
    for (index_t j = lo[1]; j < hi[1]; ++j) {
      for (index_t i = lo[0]; i < hi[0]; ++i) found[i] += cells(i, j) * weight(j);
    }
  });
  return found == expected;
}

int run(index_t n, index_t side, const examples::budget_option& budget) {
  const machine where = examples::usable_machine(cholesky::gpu::is_built_in());
  runtime rt(where);
  budget.apply(rt);
  cholesky::host::use_one_thread_for_each_call();
  const bool on_gpu = rt.device_count() > 0 && where.type != machine::kind::simulated;
  if (n == 0) n = on_gpu ? 16384 : 2048;
  const tiling windows{n, std::min(n, side > 0 ? side : on_gpu ? 4096 : 256)};
  std::cout << "machine:  " << rt.describe() << "\nmatrices: " << n << " x " << n
            << ", in windows of " << windows.side << std::endl;

  const matrix a = generate(rt, windows, 0, "A");
  const matrix b = generate(rt, windows, 1, "B");
  const matrix c = generate(rt, windows, 2, "C");
  rt.wait();

  // Nothing here knows of the budget.
  const exec_place_grid devices = rt.all_devices();
  examples::progress progress(rt);
  for (index_t j = 0; j < n; j += windows.side) {
    for (index_t i = 0; i < n; i += windows.side) {
      for (index_t k = 0; k < n; k += windows.side) {
        rt.task(devices[i / windows.side % devices.size()], task_name("gemm"),
                a.read(windows.at(i, k)), b.read(windows.at(j, k)), c.rw(windows.at(i, j)),
                subtract_product);
      }
    }
    progress.after_step("column ", j, " of ", n);
  }
  rt.wait();
  std::cout << std::fixed << std::setprecision(1)
            << "speed:    " << 2 * std::pow(static_cast<double>(n), 3) / progress.seconds() / 1e9
            << " GFLOP/s\nmoved:    " << rt.stats().bytes_copied() << " bytes\n"
            << examples::budget_option::report(rt) << std::flush;

  const bool passed = is_right(rt, windows, c);
  std::cout << "check:    " << (passed ? "passed\n" : "FAILED\n");
  return passed ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  examples::command_line app("matrix_product", "An FP64 matrix product, out of core.");
  index_t n = 0;
  index_t side = 0;
  app.add_count("--n", n, 1 << 20, "Order of the matrices (2048; 16384 on a GPU)");
  app.add_count("--window", side, 1 << 20, "Order of a window (256; 4096 on a GPU)");
  examples::budget_option budget(app);
  return app.parse_and_run(argc, argv, [&] { return run(n, side, budget); });
}
