// Arrays that are used in many small regions keep few copies, and all their values.
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {

namespace {

using fragments = on_machine;
INSTANTIATE_TEST_SUITE_P(on, fragments, all_machines, name_machine);

TEST_P(fragments, that_have_gone_stale_are_freed) {
  if (devices() == 0) GTEST_SKIP() << "the host has no second copy";
  const auto x = rt.create<word>(words_in(8));
  write_codes(rt, far(), x.write());
  for (index_t step = 1; step <= 400; ++step) {
    add(rt, far(), x.rw(box<1>(0, 1000)), 1);
    ASSERT_EQ(rt.acquire(x.read(box<1>(2 * step, 2 * step + 1)))(2 * step),
              code_of(2 * step) + step);
  }
  EXPECT_LE(rt.stats().peak_bytes(data_place::host()), 130 * detail::block_alignment);
}

TEST_P(fragments, that_are_close_together_are_joined_without_taking_the_whole_array) {
  const auto log = rt.create<word>(words_in(64));
  for (index_t i = 0; i < 3000; ++i) write_codes(rt, far(), log.write(box<1>(i, i + 1)));
  EXPECT_LT(rt.stats().bytes_in_use(far().affine_data_place()),
            sizeof(word) * 2 * 3000 + 64 * detail::block_alignment);
  expect_codes(rt, log.read(box<1>(0, 3000)));
}

TEST_P(fragments, that_are_far_apart_stay_apart) {
  const auto x = rt.create<word>(words_in(64));
  const index_t stride = x.size() / 200;
  for (index_t i = 0; i < 200; ++i)
    write_codes(rt, far(), x.write(box<1>(i * stride, i * stride + 1)));
  EXPECT_EQ(rt.stats().bytes_in_use(far().affine_data_place()), 200 * detail::block_alignment);
}

TEST_P(fragments, that_a_prefetch_took_for_a_write_are_kept) {
  const auto x = rt.create<word>(words_in(32));
  const data_place there = far().affine_data_place();
  constexpr index_t length = 4096;
  for (index_t i = 0; i < 200; ++i)
    rt.prefetch(x.write(box<1>(4 * i * length, (4 * i + 1) * length)).at(there));
  EXPECT_EQ(rt.stats().bytes_in_use(there), 200 * length * sizeof(word));
}

TEST_P(fragments, that_guards_hold_stay_where_they_are_and_still_refuse_tasks) {
  const auto x = rt.create<word>(600);
  write_codes(rt, far(), x.write());
  std::vector<guard<word>> guards;
  for (index_t i = 0; i < 600; i += 2) guards.push_back(rt.acquire(x.rw(box<1>(i, i + 1))));
  add(rt, far(), x.rw(box<1>(301, 302)), 0);
  EXPECT_THAT([&] { add(rt, far(), x.rw(box<1>(301, 303)), 0); },
              throws<usage_error>("guard", "[302,303)"));
  for (const guard<word>& each : guards) ++*each.data();
  guards.clear();
  const std::vector<word> values = values_of(rt, x);
  for (index_t i = 0; i < 600; ++i) ASSERT_EQ(values[i], code_of(i) + (i + 1) % 2) << i;
}

}  // namespace

}  // namespace placid::testing
