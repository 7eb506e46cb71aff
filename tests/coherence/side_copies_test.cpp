// A task that reads old values does not delay the caller's use of new ones.
#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

class slow_reader : public on_machine {
protected:
  /// It holds the array's copy at the host until the gate opens, and then checks the old values.
  template <int N>
  void read_slowly(const logical_data<word, N>& array, word expected_first) {
    const gate started;
    rt.task(array.read(), [=, opened = opened](view<const word, N> cells) {
      started.open();
      opened.pass();
      EXPECT_EQ(*cells.data(), expected_first);
    });
    started.pass();
  }

  [[nodiscard]] std::size_t bytes_at_host() const {
    return rt.stats().bytes_in_use(data_place::host());
  }

  const gate opened;
};
INSTANTIATE_TEST_SUITE_P(on, slow_reader, machines_with_devices, name_machine);

TEST_P(slow_reader, delays_no_acquire_of_new_values) {
  const auto u = rt.create<word>(1000);
  write_codes(rt, far(), u.write());
  read_slowly(u, code_of(0));
  add(rt, far(), u.rw(), 1);
  EXPECT_EQ(rt.acquire(u.read(box<1>(7, 8)))(7), code_of(7) + 1);
  rt.acquire(u.rw(box<1>(0, 2)))(0) += 10;
  add(rt, far(), u.rw(), 1);
  EXPECT_EQ(rt.acquire(u.read())(0), code_of(0) + 12);
  opened.open();
  expect_codes(rt, u.read(box<1>(1, 1000)), 2);
  rt.wait();
}

TEST_P(slow_reader, delays_no_get_in_a_time_loop) {
  const auto left = rt.create<word>();
  rt.fill(left.write(), 100);
  for (word expected = 99; expected > 70; --expected) {
    count_down(rt, left);
    EXPECT_EQ(rt.get(left), expected);
    if (expected == 90) read_slowly(left, 90);
  }
  opened.open();
  rt.wait();
}

TEST_P(slow_reader, of_adopted_memory_still_lets_that_be_handed_back) {
  std::vector<word> values(100, 1);
  const auto u = rt.adopt(values);
  read_slowly(u, 1);
  add(rt, far(), u.rw(), 1);
  rt.acquire(u.rw(box<1>(5, 6)))(5) *= 10;
  opened.open();
  rt.wait();
  EXPECT_EQ(values[4], 2U);
  EXPECT_EQ(values[5], 20U);
}

TEST_P(slow_reader, costs_a_bounded_amount_of_memory) {
  const index_t length = 4096;
  const auto u = rt.create<word>(length);
  write_codes(rt, far(), u.write());
  read_slowly(u, code_of(0));
  const std::size_t one_copy = bytes_at_host();
  for (index_t first = 0; first < 100; ++first) {
    add(rt, far(), u.rw(), 1);
    EXPECT_EQ(rt.acquire(u.read(box<1>(first, first + length / 2)))(first),
              code_of(first) + first + 1);
  }
  EXPECT_EQ(bytes_at_host(), one_copy + one_copy / 2);
  for (index_t i = 3000; i < length; ++i)
    EXPECT_EQ(rt.acquire(u.read(box<1>(i, i + 1)))(i), code_of(i) + 100);
  EXPECT_LT(bytes_at_host(), 3 * one_copy);
  opened.open();
  rt.wait();
}

using copy_to_the_host = on_machine;
INSTANTIATE_TEST_SUITE_P(on, copy_to_the_host, machines_with_devices, name_machine);

TEST_P(copy_to_the_host, goes_straight_from_each_device_into_one_copy) {
  const auto from = rt.create<word>(32, 32);
  const auto to = rt.create<word>(32, 32);
  write_codes(rt, blocked{1}, rt.all_devices(), from.bounds(), from.write(piece));
  rt.copy(from.read(), to.write().at(data_place::host()));
  expect_codes(rt, to.read());
  rt.wait();
  EXPECT_EQ(rt.stats().peak_bytes(data_place::host()), sizeof(word) * 32 * 32);
}

}  // namespace
}  // namespace placid::testing
