// Arrays whose indices do not start at zero.
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

struct sum_of_neighbours {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const word, 2> from,
                                  view<word, 2> to) const {
    to(i, j) = from(i - 1, j) + 2 * from(i + 1, j) + 3 * from(i, j - 1) + 4 * from(i, j + 1);
  }
};

struct count_left {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<word, 2> cells) const {
    cells.combine(i, j - 1, 1);
  }
};

using lower_bounds = on_machine;
INSTANTIATE_TEST_SUITE_P(on, lower_bounds, all_machines, name_machine);

TEST_P(lower_bounds, only_shift_what_grids_halos_and_scatters_give) {
  const auto run = [&](index_t row, index_t column) {
    const box<2> all({row, column}, {row + 13, column + 9});
    std::vector<word> values(all.size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = i * i;
    const auto u = rt.adopt(values.data(), column_major, all);
    const auto v = rt.create<word>(all);
    EXPECT_EQ(v.bounds(), all);
    const exec_place_grid grid = grid_of(4).reshape(2, 2);
    rt.parallel_for(grid, all, u.read(faces(1).periodic()), v.write(piece), sum_of_neighbours{});
    rt.parallel_for(grid, all.shrunk(1), v.read(halo(3)), u.write(piece), sum_of_neighbours{});
    rt.parallel_for(grid, all, u.accumulate(op::sum, halo(1).periodic()), count_left{});
    u.detach();
    return values;
  };
  const std::vector<word> from_zero = run(0, 0);
  EXPECT_EQ(run(1, 1), from_zero);
  EXPECT_EQ(run(-5, -1000), from_zero);
  EXPECT_EQ(run(1 << 30, -3), from_zero);
}

TEST_P(lower_bounds, stay_when_an_array_is_paged_evicted_and_resized) {
  for (const index_t first : {index_t{-7}, words_in(100)}) {
    const auto x = rt.create<word>(box<1>(first, first + words_in(8)));
    write_codes(rt, far(), x.write());
    x.resize(words_in(12));
    EXPECT_EQ(x.bounds(), box<1>(first, first + words_in(12)));
    write_codes(rt, far(), x.write(box<1>(first + words_in(8), first + words_in(12))));
    if (devices() > 0) rt.set_budget(far().affine_data_place(), 6 << 20);
    for (index_t at = first; at < first + words_in(12); at += words_in(3))
      add(rt, far(), x.rw(box<1>(at, at + words_in(3))), 1);
    x.resize(words_in(5));
    expect_codes(rt, x.read(), 1);
    if (devices() > 0) rt.set_budget(far().affine_data_place(), no_budget);
  }
}

TEST_P(lower_bounds, hold_at_a_composite) {
  if (GetParam().ends_with("none")) GTEST_SKIP() << "a composite needs links";
  const auto x = rt.create<word>(box<2>({-512, 1}, {512, 1025}));
  write_codes(rt, blocked{}, grid_of(4), x.bounds(), x.write());
  add(rt, cyclic{}, grid_of(4), x.bounds(), x.rw(), 2);
  expect_codes(rt, x.read(), 2);
}

TEST(lower_bounds_are, checked) {
  runtime rt(machine::host());
  const auto x = rt.create<word>(box<1>(1, 4));
  EXPECT_THAT([&] { rt.fill(x.write(box<1>(0, 2)), 0); }, throws<usage_error>("bounds [1,4)"));
  EXPECT_THAT([&] { (void)rt.create<word>(box<1>(3, 2)); },
              throws<usage_error>("[3,2)", "negative"));
  const index_t far = index_t{1} << 40;
  EXPECT_THAT([&] { (void)rt.create<word>(box<1>(2 * far, 2 * far)); },
              throws<usage_error>("2^40"));
  EXPECT_THAT(
      [&] {
        (void)rt.create<word>(box<2>({far, 0}, {far + 1, far}));
      },
      throws<usage_error>("overflows"));
}

}  // namespace
}  // namespace placid::testing
