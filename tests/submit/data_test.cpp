// Creating, adopting, filling, copying and acquiring arrays.
#include <numeric>
#include <thread>

#include "driver/scopes.hpp"
#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

using data = on_machine;
INSTANTIATE_TEST_SUITE_P(on, data, all_machines, name_machine);

TEST_P(data, views_take_the_arrays_own_indices_in_either_layout) {
  auto rows = rt.create<word>(6, 7);
  auto columns = rt.create<word>(column_major, 6, 7);
  write_codes(rt, far(), rows.write());
  rt.copy(rows.read(), columns.write());
  const box<2> part({2, 3}, {5, 7});
  const auto by_rows = rt.acquire(rows.read(part));
  const auto by_columns = rt.acquire(columns.read(part));
  EXPECT_EQ(by_rows.bounds(), part);
  EXPECT_EQ(by_rows.stride(1), 1);
  EXPECT_EQ(by_columns.stride(0), 1);
  EXPECT_EQ(*by_rows.data(), code_of(2, 3));
  EXPECT_EQ(by_columns(4, 6), code_of(4, 6));
}

TEST_P(data, adopted_memory_is_current_after_detach_the_last_handle_or_the_runtime) {
  std::array<std::vector<word>, 3> own;
  own.fill(std::vector<word>(700'000, 1));  // several staging buffers each
  auto detached = rt.adopt(own[0]);
  auto dropped = rt.adopt(std::span(own[1]));
  auto kept = rt.adopt(own[2].data(), own[2].size());
  for (const auto& each : {detached, dropped, kept}) add(rt, far(), each.rw(), 1);
  rt.wait(tasks_only);
  EXPECT_EQ(own[0].back(), devices() > 0 ? 1U : 2U) << "this wait copies nothing";
  detached.detach();
  EXPECT_THAT(own[0], Each(2U));
  dropped = {};
  EXPECT_THAT(own[1], Each(2U));
  rt = runtime(machine::host());
  EXPECT_THAT(own[2], Each(2U));
  EXPECT_EQ(kept.size(), 700'000);
  EXPECT_NO_THROW(kept.detach());
}

TEST_P(data, the_callers_strides_are_kept_and_the_gaps_untouched) {
  std::vector<word> own(600, 7);
  {
    auto x = rt.adopt(own.data(), strided{2, 60}, 25, 10);
    write_codes(rt, far(), x.write());
    expect_codes(rt, x.read(box<2>({3, 3}, {20, 5})));
  }
  for (index_t k = 0; k < 600; ++k) {
    const bool is_cell = k % 2 == 0 && k % 60 < 50;
    ASSERT_EQ(own[k], is_cell ? code_of(k % 60 / 2, k / 60) : 7) << k;
  }
}

TEST_P(data, const_memory_and_c_arrays_can_be_adopted) {
  static const word table[4] = {1, 2, 3, 4};  // NOLINT(modernize-avoid-c-arrays): read-only pages
  auto copied = rt.create<word>(4);
  rt.copy(rt.adopt(table).read(), copied.write());
  EXPECT_THAT(values_of(rt, copied), ElementsAre(1, 2, 3, 4));
  const auto square = rt.adopt(table, 2, 2);
  EXPECT_EQ(rt.acquire(square.read())(1, 0), 3U);
}

TEST_P(data, device_then_host_then_device_is_exact_on_pageable_and_pinned_memory) {
  const environment_variable setting("PLACID_MACHINE", GetParam());
  constexpr index_t n = 2000;
  std::vector<word> pageable(n);
  auto* pinned = static_cast<word*>(data_place::host().allocate(n * sizeof(word)));
  for (word* memory : {pageable.data(), pinned}) {
    auto x = rt.adopt(memory, n);
    std::vector<logical_data<word>> seen;
    for (word round = 0; round < 40; ++round) {
      rt.task(x.write(), [round](view<word> cells) { std::fill_n(cells.data(), n, round); });
      seen.push_back(rt.create<word>(n));
      rt.copy(x.read().at(far().affine_data_place()), seen.back().write());
      add(rt, far(), x.rw(), 1000);
    }
    for (word round = 0; round < 40; ++round) ASSERT_THAT(values_of(rt, seen[round]), Each(round));
  }
  data_place::host().deallocate(pinned, n * sizeof(word));
}

TEST_P(data, fill_takes_elements_of_any_size) {
  const auto check = [&]<std::size_t Size>(std::array<unsigned char, Size> value) {
    std::iota(value.begin(), value.end(), 1);
    auto x = rt.create<decltype(value)>(9, 11);
    rt.fill(x.write(), {});
    rt.fill(x.write(x.bounds().shrunk(1)), value);
    const auto cells = rt.acquire(x.read());
    for_each_point(x.bounds(), [&](const detail::point<2>& at) {
      const bool inside = at[0] % 8 != 0 && at[1] % 10 != 0;
      ASSERT_EQ(spread(at, cells), inside ? value : decltype(value){}) << Size;
    });
  };
  check(std::array<unsigned char, 1>{});
  check(std::array<unsigned char, 3>{});
  check(std::array<unsigned char, 24>{});
  check(std::array<unsigned char, 700>{});
}

TEST_P(data, a_copy_onto_itself_moves_what_was_there_before) {
  std::vector<word> own{0, 1, 2, 3, 4, 5};
  auto x = rt.adopt(own);
  rt.copy(x.read(box<1>(0, 4)), x.write(box<1>(2, 6)));
  EXPECT_THAT(values_of(rt, x), ElementsAre(0, 1, 0, 1, 2, 3));
  EXPECT_EQ(rt.stats().tasks(), 1U);
}

TEST_P(data, fill_and_copy_are_tasks_but_not_coherence_traffic) {
  auto x = rt.create<word>(100);
  auto y = rt.create<word>(100);
  rt.fill(x.write(), 4);
  rt.copy(x.read().at(data_place::device(std::min(devices(), 1) - 1)),
          y.write().at(data_place::host()));
  EXPECT_THAT(values_of(rt, y), Each(4U));
  EXPECT_EQ(rt.stats().tasks(), 2U);
  EXPECT_EQ(rt.stats().bytes_copied(), 0U);
}

TEST_P(data, a_guard_can_write_and_tasks_beside_it_run) {
  auto x = rt.create<word>(20);
  rt.fill(x.write(), 1);
  {
    const auto held = rt.acquire(x.rw(box<1>(0, 10)));
    add(rt, far(), x.rw(box<1>(10, 20)), 5);
    touch(rt, exec_place::host(), x.read(box<1>(10, 20)));
    rt.wait();
    held(9) = 3;
  }
  add(rt, far(), x.rw(), 1);
  const std::vector<word> values = values_of(rt, x);
  EXPECT_THAT(std::vector(values.begin() + 8, values.begin() + 11), ElementsAre(2, 4, 7));
}

TEST_P(data, a_guard_stays_valid_while_its_copy_is_outgrown_and_its_runtime_destroyed) {
  auto x = rt.create<word>(1000);
  write_codes(rt, far(), x.write());
  const auto held = rt.acquire(x.read(box<1>(10, 20)));
  expect_codes(rt, x.read());
  rt.fill(rt.create<word>(10).write().at(data_place::host()), 0);
  rt.wait();
  x = {};
  rt = runtime(machine::host());
  EXPECT_EQ(held(15), code_of(15));
}

TEST_P(data, acquire_waits_for_its_region_alone) {
  const gate release;
  auto x = rt.create<word>(2, 50);
  rt.task(x.write(box<2>({0, 0}, {1, 50})), [release](view<word, 2>) { release.pass(); });
  add(rt, far(), x.rw(box<2>({0, 0}, {1, 50})), 1);
  write_codes(rt, exec_place::host(), x.write(box<2>({1, 0}, {2, 50})));
  add(rt, far(), x.rw(box<2>({1, 0}, {2, 50})), 1);
  EXPECT_EQ(rt.acquire(x.read(box<2>({1, 0}, {2, 50})))(1, 7), code_of(1, 7) + 1);
  release.open();
}

TEST_P(data, dropping_an_array_never_blocks_and_a_body_may_drop_the_last_handle) {
  const gate release;
  std::vector<word> own(10, 1);
  {
    auto created = rt.create<word>(10);
    auto adopted = rt.adopt(own);
    add(rt, far(), adopted.rw(), 1);
    rt.task(created.write(), [release, adopted](view<word>) { release.pass(); });
  }
  release.open();
  rt.wait();
  EXPECT_THAT(own, Each(2U));
}

TEST(adoption, leaves_the_callers_registrations_alone) {
  const simulation sim;
  std::vector<word> page(300, 1);
  ASSERT_EQ(sim.driver->register_host(&page[100], 150 * sizeof(word)), detail::result::success);
  {
    runtime rt = sim.start();
    // Not registered, registered, and half registered.
    for (const index_t first : {0, 100, 200})
      add(rt, exec_place::device(1), rt.adopt(&page[first], 100).rw(), 1);
  }
  EXPECT_THAT(page, Each(2U));
  EXPECT_EQ(sim.driver->unregister_host(&page[100]), detail::result::success);
}

TEST(devices, are_untouched_until_used_and_unless_given) {
  const simulation sim({.gpus = 4});
  runtime rt = sim.start({3});
  auto x = rt.create<word>(1000);
  EXPECT_EQ(sim.driver->live_objects(), 0U);
  write_codes(rt, exec_place::device(0), x.write());
  add(rt, exec_place::device(0), x.rw().at(data_place::managed()), 1);
  expect_codes(rt, x.read(), 1);
  rt.wait();
  for (int gpu = 0; gpu < 4; ++gpu) {
    EXPECT_EQ(sim.driver->was_opened(gpu), gpu == 3);
    EXPECT_EQ(sim.driver->bytes_used(gpu) > 0, gpu == 3);
  }
}

TEST(devices, the_callers_current_one_never_changes) {
  const simulation sim;
  runtime rt = sim.start();
  auto x = rt.create<word>(100);
  const auto use_device_1 = [&](int expected) {
    write_codes(rt, exec_place::device(1), x.write());
    rt.task(exec_place::device(1), [&](stream) { EXPECT_EQ(sim.driver->current_gpu(), 1); });
    EXPECT_EQ(rt.acquire(x.read())(99), code_of(99));
    rt.wait();
    EXPECT_EQ(sim.driver->current_gpu(), expected);
  };
  std::thread(use_device_1, detail::host_location).join();
  const detail::retained_context context(*sim.driver, 0);
  const detail::context_scope scope(*sim.driver, 0);
  use_device_1(0);
}

}  // namespace
}  // namespace placid::testing
