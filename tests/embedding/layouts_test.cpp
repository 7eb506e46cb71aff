// Array types of the user's own, and accesses that ask for packed cells.
#include "support/caller.hpp"
#include "support/machines.hpp"

namespace placid::testing::layouts {

/// Its rows are padded, and count from 1.
struct image {
  std::vector<float> pixels = std::vector<float>(15, 1);
};

struct packed_rows {
  float* first;
  index_t width;
};

/// It is not trivially copyable, but its bytes are all that there is to it.
struct weight {
  weight(int given = 0) : grams(given) {}
  weight(const weight& other) : grams(other.grams) {}  // NOLINT(modernize-use-equals-default)
  weight& operator=(const weight&) = default;

  int grams;
};

}  // namespace placid::testing::layouts

template <>
struct placid::array_traits<placid::testing::layouts::image> {
  static view<float, 2> to_view(testing::layouts::image& cells) {
    return {cells.pixels.data(), {{1, 1}, {4, 5}}, {5, 1}};
  }
};

template <>
struct placid::array_traits<placid::testing::layouts::packed_rows> {
  static testing::layouts::packed_rows from_view(const view<float, 2>& cells) {
    return {cells.data(), cells.stride(0)};
  }
};

template <>
inline constexpr bool placid::is_plain_element<placid::testing::layouts::weight> = true;

namespace placid::testing::layouts {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

template <class Array>
constexpr bool can_adopt =
    requires(runtime& rt, Array&& given) { rt.adopt(std::forward<Array>(given)); };
static_assert(can_adopt<image&> && !can_adopt<image> && can_adopt<view<int>>);

TEST(array_traits, give_adopt_the_indices_and_strides_and_give_a_body_its_own_type) {
  runtime rt(machine::simulated());
  image picture;
  const auto x = rt.adopt(picture);
  EXPECT_EQ(x.bounds(), box<2>({1, 1}, {4, 5}));
  rt.task(x.rw().packed(), [](view<float, 2> cells) {
    const auto rows = view_as<packed_rows>(cells);
    EXPECT_EQ(rows.width, 4);
    for (int k = 0; k < 12; ++k) rows.first[k] += static_cast<float>(k);
  });
  rt.wait();
  EXPECT_THAT(picture.pixels, ElementsAre(1, 2, 3, 4, 1, 5, 6, 7, 8, 1, 9, 10, 11, 12, 1));
}

TEST(plain_elements, are_filled_reduced_and_read_like_any_other) {
  runtime rt(machine::simulated(2));
  const auto x = rt.create<weight>(100);
  const auto total = rt.create<weight>();
  rt.fill(x.write(), 3);
  rt.parallel_for(
      rt.all_devices(), x.bounds(), x.read(piece),
      total.reduce([](const weight& a, const weight& b) { return weight(a.grams + b.grams); }, 0),
      [](index_t i, view<const weight> each, weight& sum) { sum.grams += each(i).grams; });
  EXPECT_EQ(rt.get(total).grams, 300);
}

TEST(packed_accesses, have_no_margin_after_a_periodic_read) {
  for (const char* where : {"host", "sim"}) {
    runtime rt(machine::parse(where));
    const auto x = rt.create<int>(10, 10);
    const auto y = rt.create<int>(10, 10);
    rt.fill(x.write(), 1);
    rt.parallel_for(x.bounds(), x.read(halo(1).periodic()), y.write(piece),
                    [](index_t i, index_t j, view<const int, 2> from, view<int, 2> to) {
                      to(i, j) = from(i, j - 1);
                    });
    const auto stride_of = [&](const data_access<int, 2>& access) {
      const auto found = rt.create<index_t>();
      rt.single(access, found.write(),
                [](view<int, 2> cells, view<index_t, 0> to) { to() = cells.stride(0); });
      return rt.get(found);
    };
    EXPECT_EQ(stride_of(x.rw()), 12);
    EXPECT_EQ(stride_of(x.rw().packed()), 10);
    EXPECT_EQ(stride_of(x.rw(box<2>({2, 2}, {5, 6})).packed()), 4);
    EXPECT_EQ(rt.acquire(x.read(box<2>({1, 1}, {9, 8})).packed()).stride(0), 7);
  }
}

TEST(packed_accesses, take_no_copy_if_the_cells_have_no_gaps_already) {
  runtime rt(machine::host());
  std::vector<int> values(100);
  const auto x = rt.adopt(values.data(), 10, 10);
  EXPECT_EQ(rt.acquire(x.rw(box<2>({3, 0}, {6, 10})).packed()).data(), &values[30]);
}

TEST(packed_accesses, leave_few_copies_behind_a_window_that_slides) {
  runtime rt(machine::host());
  std::vector<int> values(std::size_t{512} * 1024);
  const auto x = rt.adopt(values.data(), 512, 1024);
  for (index_t first = 0; first < 256; ++first) {
    rt.task(x.rw(box<2>({0, first}, {512, first + 256})).packed(),
            [](view<int, 2> cells) { ++cells.data()[cells.size() - 1]; });
    rt.wait(tasks_only);
  }
  EXPECT_LE(rt.stats().bytes_in_use(data_place::host()), sizeof(int) * 10 * 512 * 256);
  rt.wait();
  EXPECT_THAT(std::span(values).last(1024).subspan(255, 256), Each(1));
}

TEST(packed_accesses, are_refused_where_the_cells_must_stay_in_a_larger_copy) {
  runtime rt(machine::simulated(2));
  const auto x = rt.create<int>(8, 8).named("x");
  const auto rows = rt.create<int>(8);
  rt.fill(x.write(), 0);
  rt.fill(rows.write(), 0);
  const box<2> corner({0, 0}, {4, 4});
  EXPECT_THAT(
      [&] { rt.task(x.rw(corner).packed(), x.read(), [](view<int, 2>, view<const int, 2>) {}); },
      throws<usage_error>("cannot pack \"x\" [0,4)x[0,4)"));
  const auto look = [](index_t, view<const int, 2>) {};
  EXPECT_THAT([&] { rt.parallel_for(rows.bounds(), x.read(via(rows)).packed(), look); },
              throws<usage_error>("via()", "packed"));
  const auto spread = data_place::composite(blocked{}, rt.all_devices());
  EXPECT_THAT([&] { rt.parallel_for(rows.bounds(), x.read(corner).packed().at(spread), look); },
              throws<usage_error>("cannot pack", "composite"));
  rt.task(x.rw().packed(), x.read(corner),
          [](view<int, 2> all, view<const int, 2> part) { EXPECT_EQ(all.data(), part.data()); });
  rt.wait();
}

}  // namespace
}  // namespace placid::testing::layouts
