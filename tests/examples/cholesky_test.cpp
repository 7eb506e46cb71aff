// The Cholesky example is right on every machine, and says what is wrong with bad input.
#include <cmath>

#include "cholesky/tiled_matrix.hpp"
#include "examples/program.hpp"
#include "support/machines.hpp"

namespace placid::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class cholesky_example : public on_machine {
protected:
  static outcome factor_file(const std::string& text, int tile) {
    const temporary_file file(text);
    return run_example(GetParam(), "cholesky",
                       "--input '" + file.path() + "' --tile " + std::to_string(tile));
  }
};
INSTANTIATE_TEST_SUITE_P(on, cholesky_example, all_machines, name_machine);

TEST_P(cholesky_example, passes_whether_or_not_the_tile_divides_the_matrix) {
  for (const char* size :
       {"--n 1100 --tile 512", "--n 300 --tile 100 --placement cyclic", "--n 1 --tile 7"}) {
    const outcome ran = run_example(GetParam(), "cholesky", size);
    EXPECT_EQ(ran.status, 0) << size;
    EXPECT_THAT(ran.output, ContainsRegex("machine: .*GFLOP/s.*moved: .*residual: .*passed"));
  }
}

TEST_P(cholesky_example, names_the_first_pivot_that_is_not_positive) {
  std::string text = banner + "9 9 9\n";
  for (int i = 1; i <= 9; ++i) {
    text += std::to_string(i) + ' ' + std::to_string(i) + (i == 6 || i == 9 ? " -1\n" : " 2\n");
  }
  const outcome ran = factor_file(text, 4);
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.output, HasSubstr("not positive definite: pivot 6 "));
}

// Multiplying by the inverses of diagonal blocks alone fails on this one.
TEST_P(cholesky_example, passes_on_a_matrix_that_is_barely_positive_definite) {
  constexpr int n = 768;
  std::ostringstream text;
  text.precision(17);
  text << "%%MatrixMarket matrix array real symmetric\n" << n << ' ' << n << '\n';
  const auto point = [](int i) { return cholesky::generated_entry(n, 0, i + 1); };
  for (int j = 0; j < n; ++j) {
    for (int i = j; i < n; ++i) {
      text << std::exp(-30 * std::pow(point(i) - point(j), 2)) + (i == j ? 1e-12 : 0) << '\n';
    }
  }
  const outcome ran = factor_file(text.str(), 512);
  EXPECT_EQ(ran.status, 0) << ran.output;
}

TEST_P(cholesky_example, keeps_to_a_budget_and_names_one_that_is_too_small) {
  if (devices() == 0) GTEST_SKIP() << "the host has no budget";
  const outcome ran = run_example(GetParam(), "cholesky", "--n 1024 --tile 128 --budget 768K");
  EXPECT_THAT(ran.output, ContainsRegex("at most [1-7][0-9]{5} bytes.*with [1-9].*passed"));
  const outcome refused = run_example(GetParam(), "cholesky", "--n 1024 --tile 128 --budget 100K");
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.output, HasSubstr("the budget is 100 KiB"));
}

TEST_P(cholesky_example, gives_the_same_bits_at_every_budget_down_to_one_task) {
  static constexpr index_t n = 384;
  static constexpr index_t tile = 64;
  constexpr std::size_t tile_bytes = tile * tile * sizeof(double);
  using enum cholesky::loop_order;
  const auto factor_within = [&](std::size_t budget, cholesky::loop_order order = left_looking) {
    for (int i = 0; i < devices(); ++i) rt.set_budget(data_place::device(i), budget);
    // The host, which automatic placement may use, rounds differently from a GPU.
    const cholesky::tiled_matrix l(rt, "L", n, tile, cholesky::placement::cyclic);
    rt.task(l.cells.write(), [](view<double, 2> cells) {
      for (index_t k = 0; k < n * n; ++k)
        cells(k % n, k / n) = cholesky::generated_entry(n, k % n, k / n);
    });
    factor(rt, l, order);
    const auto cells = rt.acquire(l.cells.read());
    std::vector<double> entries(n * n);
    for (index_t k = 0; k < n * n; ++k) entries[k] = cells(k % n, k / n);
    return entries;
  };
  const std::vector<double> unlimited = factor_within(no_budget);
  for (std::size_t tiles = 22; tiles >= 3; --tiles) {
    for (const auto order : {left_looking, right_looking})
      EXPECT_TRUE(factor_within(tiles * tile_bytes, order) == unlimited) << tiles << " tiles";
  }
  if (devices() == 0) return;
  EXPECT_GT(rt.stats().evictions(data_place::device(0)), 0U);
  EXPECT_THROW(factor_within(3 * tile_bytes - 1), out_of_memory);
}

TEST(cholesky, one_wrong_entry_of_the_factor_fails_the_residual) {
  for (const double slip : {0.0, 1e-9}) {
    runtime rt(machine::host());
    const cholesky::tiled_matrix a(rt, "A", 50, 16);
    const cholesky::tiled_matrix l(rt, "L", 50, 16);
    rt.parallel_for(a.cells.bounds(), a.cells.write(),
                    [](index_t i, index_t j, view<double, 2> cells) {
                      cells(i, j) = cholesky::generated_entry(50, i, j);
                    });
    copy_tiles(rt, a, l);
    factor(rt, l);
    rt.acquire(l.cells.rw(l.tile(3, 1)))(49, 20) += slip;
    EXPECT_EQ(residual(rt, a, l) < 30, slip == 0);
  }
}

TEST(cholesky, predicts_its_time_on_a_machine_that_skips_bodies) {
  const auto predict = [](const char* placement) {
    return run_example("sim:devices=4,memory=80G,bodies=skip,speeds=1+1+1+0.5", "cholesky",
                       std::string("--n 32768 --placement ") + placement);
  };
  const outcome chosen = predict("auto");
  EXPECT_EQ(chosen.status, 0);
  EXPECT_THAT(chosen.output, ContainsRegex("s \\(simulated\\).*placed: .* on dev3.*not checked"));
  EXPECT_THAT(predict("cyclic").output, ::testing::Not(HasSubstr("placed:")));
}

TEST(cholesky, bad_options_are_named) {
  for (const auto& [arguments, cause] : {std::pair{"--n 0", "--n"},
                                         {"--tile -4", "--tile"},
                                         {"--n many", "many"},
                                         {"--placement best", "best"},
                                         {"--budget 4,7G", "--budget: this takes a size such as"},
                                         {"--n 4000 --tile 1", "larger --tile"},
                                         {"--input /no/such.mtx", "/no/such.mtx: No such file"}}) {
    const outcome ran = run_example("host", "cholesky", arguments);
    EXPECT_GT(ran.status, 0) << arguments;
    EXPECT_THAT(ran.output, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace placid::testing
