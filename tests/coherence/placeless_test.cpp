// A fill or a copy that names no place leaves data where it belongs.
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

class without_a_place : public on_machine {
protected:
  static constexpr index_t side = 32;

  logical_data<word, 2> spread_codes() {
    auto made = rt.create<word>(side, side);
    write_codes(rt, blocked{}, grid_of(4), made.bounds(), made.overwrite(piece));
    return made;
  }

  void add_everywhere(const logical_data<word, 2>& array, word amount) {
    add(rt, blocked{}, grid_of(4), array.bounds(), array.rw(piece), amount);
  }

  template <class Expected>
  void expect_cells(const logical_data<word, 2>& array, Expected expected) {
    const auto found = rt.acquire(array.read());
    for_each_point(array.bounds(), [&](const detail::point<2>& at) {
      ASSERT_EQ(found(at[0], at[1]), expected(at[0], at[1])) << at[0] << ", " << at[1];
    });
  }
};
INSTANTIATE_TEST_SUITE_P(on, without_a_place, all_machines, name_machine);

TEST_P(without_a_place, a_fill_takes_no_memory_and_moves_nothing) {
  const auto x = rt.create<word>(side, side);
  rt.fill(x.write(), 7);
  rt.wait();
  for (int device = -1; device < devices(); ++device)
    EXPECT_EQ(rt.stats().bytes_in_use(data_place::device(device)), 0U);
  add_everywhere(x, 1);
  rt.wait();
  EXPECT_EQ(rt.stats().bytes_copied(), 0U);
  expect_cells(x, [](index_t, index_t) { return word{8}; });
}

TEST_P(without_a_place, fills_replace_older_values_in_their_own_cells) {
  const auto x = spread_codes();
  rt.fill(x.write(box<2>({4, 0}, {20, side})), 1);
  rt.fill(x.write(box<2>({0, 8}, {side, 9})), 2);
  add_everywhere(x, 10);
  expect_cells(x, [](index_t i, index_t j) {
    if (j == 8) return word{12};
    return i >= 4 && i < 20 ? word{11} : code_of(i, j) + 10;
  });
}

TEST_P(without_a_place, a_fill_reaches_adopted_memory) {
  std::vector<word> own(100, 1);
  const auto x = rt.adopt(own);
  rt.fill(x.write(), 5);
  rt.wait();
  EXPECT_THAT(own, ::testing::Each(5U));
}

TEST_P(without_a_place, a_copy_of_a_spread_array_moves_nothing_between_places) {
  const auto x = spread_codes();
  const auto y = rt.create<word>(side, side);
  rt.copy(x.read(), y.write());
  add_everywhere(y, 1);
  rt.wait();
  for (int from = -1; from < devices(); ++from) {
    for (int to = -1; to < devices(); ++to) {
      if (from == to) continue;
      EXPECT_EQ(rt.stats().bytes_copied(data_place::device(from), data_place::device(to)), 0U);
    }
  }
  expect_cells(y, [](index_t i, index_t j) { return code_of(i, j) + 1; });
}

TEST_P(without_a_place, a_copy_within_a_spread_array_may_overlap_itself) {
  const auto x = spread_codes();
  rt.copy(x.read(box<2>({0, 0}, {side - 3, side})), x.write(box<2>({3, 0}, {side, side})));
  expect_cells(x, [](index_t i, index_t j) { return code_of(i < 3 ? i : i - 3, j); });
}

}  // namespace
}  // namespace placid::testing
