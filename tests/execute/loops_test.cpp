// Loops run every iteration exactly once, in every shape and layout. nvcc compiles this file.
#include <array>

#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using loops = on_machine;
INSTANTIATE_TEST_SUITE_P(on, loops, ::testing::Values("host", "sim", "cuda:devices=1"),
                         name_machine);

/// Adds 1 over `range`, and nowhere else in an array that is larger on every side.
template <int N, class Layout>
void check_coverage(runtime& rt, const exec_place& where, Layout layout, const box<N>& range) {
  auto x = spread(range.grown(1).hi,
                  [&](auto... extents) { return rt.create<word>(layout, extents...); });
  rt.fill(x.write(), 0);
  add(rt, where, x.rw(range), 1);
  const auto cells = rt.acquire(x.read());
  word inside = 0;
  word everywhere = 0;
  for_each_point(range,
                 [&](const detail::point<N>& at) { inside += spread(at, cells) == 1 ? 1 : 0; });
  for (index_t i = 0; i < cells.size(); ++i) everywhere += cells.data()[i];
  EXPECT_EQ(inside, static_cast<word>(range.size()));
  EXPECT_EQ(everywhere, inside);
}

template <int N>
void check_both_layouts(runtime& rt, const exec_place& where, const box<N>& range) {
  SCOPED_TRACE(range.size());
  check_coverage(rt, where, row_major, range);
  check_coverage(rt, where, column_major, range);
}

TEST_P(loops, cover_small_boxes_of_every_rank) {
  check_both_layouts(rt, far(), box<1>(3, 4));
  check_both_layouts(rt, far(), box<1>(37, 1000));
  check_both_layouts(rt, far(), box<2>({1, 2}, {100, 3}));
  check_both_layouts(rt, far(), box<2>({33, 35}, {170, 300}));
  check_both_layouts(rt, far(), box<3>({1, 1, 1}, {150, 2, 3}));
  check_both_layouts(rt, far(), box<3>({1, 2, 3}, {10, 20, 140}));
  check_both_layouts(rt, far(), box<4>({1, 0, 2, 1}, {6, 7, 8, 9}));
}

TEST_P(loops, cover_boxes_that_are_unrolled_or_longer_than_a_grid) {
  check_both_layouts(rt, far(), box<1>(33, 2'200'001));
  check_both_layouts(rt, far(), box<2>({1, 1}, {1502, 1502}));
  check_both_layouts(rt, far(), box<3>({1, 1, 1}, {131, 132, 134}));
  if (!GetParam().starts_with("cuda")) return;  // the rest are limits of a GPU's grid
  check_both_layouts(rt, far(), box<4>({1, 1, 1, 1}, {40, 42, 38, 44}));
  check_both_layouts(rt, far(), box<4>({0, 0, 0, 0}, {70'000, 2, 1, 2}));
  check_both_layouts(rt, far(), box<3>({0, 0, 0}, {1, 300'000, 65}));
}

double smoothed_centre(runtime& rt) {
  constexpr index_t n = 33;
  auto u = rt.create<double>(n, n);
  auto v = rt.create<double>(n, n);
  rt.fill(u.write(), 0.0);
  rt.fill(v.write(), 0.0);
  rt.fill(u.write(box<2>({16, 16}, {17, 17})), 256.0);
  const box<2> interior = u.bounds().shrunk(1);
  const double weight = 0.25;
  for (int step = 0; step < 4; ++step) {
    rt.parallel_for(
        interior, u.read(), v.write(interior),
        PLACID_LAMBDA(index_t i, index_t j, view<const double, 2> a, view<double, 2> b) {
          b(i, j) = weight * (a(i - 1, j) + a(i + 1, j) + a(i, j - 1) + a(i, j + 1));
        });
    std::swap(u, v);
  }
  auto centre = rt.create<double>();
  rt.single(
      u.read(), centre.write(),
      PLACID_LAMBDA(view<const double, 2> a, view<double, 0> out) { out() = a(16, 16); });
  return rt.get(centre);
}

TEST_P(loops, take_lambdas_with_captures) {
  EXPECT_EQ(smoothed_centre(rt), 36.0);  // the walks of four steps that come home
}

struct transpose_and_scale {
  PLACID_FUNCTION void operator()(index_t i, index_t j, view<const word, 2> from,
                                  view<const word, 0> scale, view<word, 2> to) const {
    to(i, j) = from(i, j) * scale();
  }
};

TEST_P(loops, mix_layouts_ranks_and_tokens) {
  auto rows = rt.create<word>(70, 90);
  auto columns = rt.create<word>(column_major, 70, 90);
  auto one = rt.create<word>();
  rt.fill(one.write(), 1);
  write_codes(rt, far(), rows.write());
  rt.parallel_for(rows.bounds(), rows.read(), rt.token().rw(), one.read(), columns.write(),
                  transpose_and_scale{});
  expect_codes(rt, columns.read());
}

struct relax_colour {
  index_t colour;

  PLACID_FUNCTION void operator()(index_t i, view<const word> in, view<word> out) const {
    if (i % 2 != colour) return;
    out(i) = in(i - 1) + in(i + 1);
    out(i) += in(i);  // what this iteration just wrote, through the other view
  }
};

TEST_P(loops, may_name_one_array_twice) {
  auto x = rt.create<word>(7);
  rt.fill(x.write(), 1);
  const box<1> interior = x.bounds().shrunk(1);
  for (const index_t colour : {0, 1})
    rt.parallel_for(interior, x.read(), x.rw(interior), relax_colour{colour});
  EXPECT_THAT(values_of(rt, x), ::testing::ElementsAre(1, 10, 4, 16, 4, 10, 1));
}

struct store_index {
  index_t first;

  PLACID_FUNCTION void operator()(index_t i, view<word> spare, view<index_t> out) const {
    spare(i - first) = 1;
    out(i - first) = i * static_cast<index_t>(spare(i - first));
  }
};

TEST_P(loops, have_indices_that_are_negative_or_beyond_32_bits) {
  auto x = rt.create<index_t>(300);
  for (const index_t first : {index_t{-150}, (index_t{1} << 32) - 7}) {
    rt.parallel_for(box<1>(first, first + 300), scratch<word>(300), x.write(), store_index{first});
    const std::vector<index_t> values = values_of(rt, x);
    for (index_t i = 0; i < 300; ++i) ASSERT_EQ(values[i], first + i);
  }
}

}  // namespace
}  // namespace placid::testing
