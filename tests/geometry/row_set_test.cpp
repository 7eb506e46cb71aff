// Sets of rows, against plain sets of bits.
#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include "geometry/row_pool.hpp"

namespace placid::detail {
namespace {

constexpr index_t first_row = -8;
using row_bits = std::bitset<40>;

row_set set_of(row_pool& pool, const row_bits& bits) {
  std::vector<row_run> runs;
  for (index_t i = 0; i < std::ssize(bits); ++i) {
    if (!bits[i]) continue;
    if (i == 0 || !bits[i - 1]) runs.push_back({first_row + i, 0});
    runs.back().hi = first_row + i + 1;
  }
  return pool.make(std::move(runs));
}

TEST(row_sets, follow_the_algebra_of_sets) {
  row_pool pool;
  std::mt19937_64 random(1);
  const auto any_range = [&] { return ~row_bits() >> random() % 41 << random() % 40; };
  const auto any_bits = [&] {
    return random() % 3 == 0 ? any_range() : any_range() & row_bits(random());
  };
  for (int i = 0; i < 3000; ++i) {
    const row_bits a = any_bits();
    const row_bits b = any_bits();
    const row_set one = set_of(pool, a);
    const row_set other = set_of(pool, b);
    ASSERT_EQ(one.size(), a.count());
    ASSERT_EQ(one & other, set_of(pool, a & b));
    ASSERT_EQ(one | other, set_of(pool, a | b));
    ASSERT_EQ(one - other, set_of(pool, a & ~b));
    ASSERT_EQ(one.bridged(1), set_of(pool, a | (a << 1U & a >> 1U)));
    if (other.is_one_run()) {
      ASSERT_EQ(one.meets(other.hull()), (a & b).any());
    }
  }
}

TEST(row_sets, list_their_rows_from_the_first) {
  row_pool pool;
  EXPECT_EQ(*pool.make(std::vector<row_run>{{-3, -1}, {4, 5}}).offsets(),
            (std::vector<index_t>{0, 1, 7}));
}

TEST(row_pool, keeps_a_result_only_while_it_can_be_asked_for) {
  row_pool pool;
  const row_set kept = set_of(pool, 0b1111011);
  row_set dropped = set_of(pool, 0b1010101);
  const std::weak_ptr<const void> result =
      ((kept - dropped) | set_of(pool, 0b1111011).within({-8, -7})).watch();
  pool.collect();
  EXPECT_FALSE(result.expired());
  dropped = {};
  pool.collect();
  EXPECT_TRUE(result.expired());
}

TEST(row_pool, forgets_results_that_are_never_asked_for_again) {
  row_pool pool;
  std::vector<row_run> runs;
  runs.reserve(20'000);
  for (index_t i = 0; i < 20'000; ++i) runs.push_back({2 * i, 2 * i + 1});
  const row_set all = pool.make(runs);
  const std::weak_ptr<const void> first = all.within({1, 39'000}).watch();
  for (index_t lo = 3; lo < 800; lo += 2)
    EXPECT_EQ(all.within({lo, 39'000}).size(), (39'000 - lo) / 2);
  EXPECT_TRUE(first.expired());
}

}  // namespace
}  // namespace placid::detail
