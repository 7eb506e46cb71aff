// Only needed, stale cells move, and only the regions in use take memory.
#include <atomic>
#include <thread>

#include "base/arithmetic.hpp"
#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using detail::mib;
constexpr std::size_t cell = sizeof(word);
const data_place host = data_place::host();
const data_place dev0 = data_place::device(0);
const data_place dev1 = data_place::device(1);
const exec_place on_host = exec_place::host();
const exec_place on0 = exec_place::device(0);
const exec_place on1 = exec_place::device(1);

using regions = on_machine;
INSTANTIATE_TEST_SUITE_P(on, regions, machines_with_devices, name_machine);

TEST_P(regions, only_the_stale_part_of_a_read_moves_and_only_once) {
  auto x = rt.create<word>(100, 100);
  write_codes(rt, on0, x.write());
  expect_codes(rt, x.read(box<2>({0, 0}, {10, 10})));
  expect_codes(rt, x.read(box<2>({5, 5}, {15, 15})));
  expect_codes(rt, x.read(box<2>({5, 5}, {15, 15})));
  EXPECT_EQ(rt.stats().bytes_copied(dev0, host), 175 * cell);
  expect_codes(rt, x.read());
  add(rt, on0, x.rw(box<2>({50, 0}, {51, 100})), 0);
  expect_codes(rt, x.read());
  EXPECT_EQ(rt.stats().bytes_copied(), 10'100 * cell);
}

TEST_P(regions, a_steady_stencil_moves_its_halo_and_nothing_else) {
  auto x = rt.create<word>(64, 64);
  const auto step = [&] {
    write_codes(rt, on0, x.write(box<2>({0, 0}, {64, 32})));
    write_codes(rt, on1, x.write(box<2>({0, 32}, {64, 64})));
    touch(rt, on0, x.read(box<2>({0, 0}, {64, 33})));
    touch(rt, on1, x.read(box<2>({0, 31}, {64, 64})));
  };
  for (int i = 0; i < 5; ++i) step();
  EXPECT_EQ(rt.stats().bytes_copied(), cell * 5 * 2 * 64);
  EXPECT_EQ(rt.stats().bytes_in_use(dev0), cell * 64 * 33);
  expect_codes(rt, x.read());
}

TEST_P(regions, write_only_tasks_on_fresh_or_adopted_scalars_copy_nothing_in) {
  std::array<word, 10> own{};
  for (word& each : own) {
    auto fresh = rt.create<word>();
    auto adopted = rt.adopt(&each);
    rt.task(fresh.write(), [](stream, view<word, 0>) {});
    rt.fill(adopted.write(), 3);
  }
  EXPECT_EQ(rt.stats().bytes_copied(host, dev0), 0U);
  EXPECT_THAT(own, ::testing::Each(3U));
}

TEST_P(regions, empty_arrays_and_regions_allocate_copy_and_order_nothing) {
  const gate release;
  auto none = rt.create<word>(0, 5);
  auto x = rt.create<word>(8);
  std::vector<word> nothing;
  rt.task(x.write(), [release](view<word>) { release.pass(); });
  touch(rt, on0, none.read());
  add(rt, on0, rt.adopt(nothing).rw(), 1);
  add(rt, on0, x.rw(box<1>(3, 3)), 1);
  rt.fill(none.write(), 1);
  rt.copy(x.read(box<1>(2, 2)), x.write(box<1>(8, 8)));
  EXPECT_EQ(rt.acquire(x.read(box<1>(4, 4))).data(), nullptr);
  release.open();
  EXPECT_EQ(rt.stats().bytes_copied(), 0U);
  EXPECT_EQ(rt.stats().peak_bytes(dev0), 0U);
}

TEST_P(regions, a_few_windows_of_a_64_gib_array_cost_megabytes) {
  constexpr index_t n = index_t{1} << 33;
  auto x = rt.create<word>(n);
  for (const index_t length : {index_t{100}, index_t{400'000}}) {
    for (const index_t start : {index_t{0}, n / 3, n - 1'000'000}) {
      const box<1> window(start + length, start + 2 * length);
      write_codes(rt, on0, x.write(window));
      expect_codes(rt, x.read(window));
    }
  }
  EXPECT_LT(rt.stats().peak_bytes(dev0), 20 * mib);
  EXPECT_LT(rt.stats().peak_bytes(host), 20 * mib);
}

TEST_P(regions, a_block_of_columns_of_a_very_wide_matrix_costs_its_own_size) {
  auto x = rt.create<word>(4096, 1 << 21);
  const box<2> columns({0, 700}, {4096, 764});
  write_codes(rt, on0, x.write(columns));
  expect_codes(rt, x.read(columns));
  EXPECT_EQ(rt.stats().peak_bytes(dev0), 2 * mib);
  EXPECT_EQ(rt.stats().peak_bytes(host), 2 * mib);
}

TEST_P(regions, a_sliding_window_takes_memory_in_proportion_to_what_it_swept) {
  constexpr index_t steps = 3000;
  auto x = rt.create<word>(index_t{1} << 30);
  write_codes(rt, on0, x.write(box<1>(0, 255)));
  for (index_t i = 0; i < steps; ++i) {
    write_codes(rt, on0, x.write(box<1>(i + 255, i + 256)));
    touch(rt, on0, x.read(box<1>(i, i + 256)));
  }
  EXPECT_LT(rt.stats().peak_bytes(dev0), 4 * cell * (steps + 256));
  expect_codes(rt, x.read(box<1>(0, steps + 255)));
}

TEST(sliding_window, moves_its_growing_copy_only_now_and_then) {
  for (const index_t step : {1, -1}) {
    const simulation sim;
    runtime rt = sim.start();
    const auto x = rt.create<word>(20'000);
    for (index_t i = 10'000; std::abs(i - 10'000) < 3000; i += step) {
      rt.fill(x.write(box<1>(i, i + 16)).at(dev0), 1);
      rt.wait();  // the cells of an unfinished writer would move in a copy of their own
    }
    EXPECT_THAT(sim.driver->calls_to("copy"),
                ::testing::AllOf(::testing::Gt(0U), ::testing::Lt(40U)));
  }
}

TEST_P(regions, tiles_merge_into_one_copy_when_the_whole_is_used) {
  auto x = rt.create<word>(column_major, 64, 64);
  for (index_t i = 0; i < 64; i += 16) {
    for (index_t j = 0; j < 64; j += 16)
      write_codes(rt, on0, x.write(box<2>({i, j}, {i + 16, j + 16})));
  }
  add(rt, on0, x.rw(), 1);
  EXPECT_EQ(rt.stats().bytes_in_use(dev0), cell * 64 * 64);
  EXPECT_EQ(rt.stats().bytes_copied(), 0U);
  expect_codes(rt, x.read(), 1);
  x = {};
  EXPECT_EQ(rt.stats().bytes_in_use(dev0), 0U);
}

TEST_P(regions, the_interior_of_a_ghosted_field_arrives_whole) {
  auto cube = rt.create<word>(20, 21, 70);
  auto hypercube = rt.create<word>(column_major, 7, 8, 9, 10);
  rt.fill(cube.write().at(host), 0);
  rt.fill(hypercube.write().at(host), 0);
  write_codes(rt, on0, cube.write());
  write_codes(rt, on0, hypercube.write());
  add(rt, on1, cube.rw(cube.bounds().shrunk(2)), 1);
  add(rt, on1, hypercube.rw(hypercube.bounds().shrunk(1)), 1);
  expect_codes(rt, cube.read(cube.bounds().shrunk(2)), 1);
  expect_codes(rt, hypercube.read(hypercube.bounds().shrunk(1)), 1);
  EXPECT_EQ(rt.stats().bytes_copied(dev0, dev1), cell * (16 * 17 * 66 + 5 * 6 * 7 * 8));
}

TEST_P(regions, a_task_can_use_data_at_another_place_that_it_can_address) {
  auto x = rt.create<word>(1000);
  write_codes(rt, on_host, x.write());
  add(rt, on0, x.rw().at(host), 1);
  EXPECT_EQ(rt.stats().bytes_copied(), 0U);
  add(rt, on1, x.rw().at(data_place::managed()), 1);
  add(rt, on_host, x.rw().at(data_place::managed()), 1);
  add(rt, on0, x.rw().at(dev1), 1);
  EXPECT_EQ(rt.stats().bytes_copied(), cell * 2000);
  EXPECT_EQ(rt.stats().peak_bytes(dev0), 0U);
  expect_codes(rt, x.read(), 4);
}

TEST_P(regions, freed_blocks_are_not_reused_under_a_stalled_stream) {
  constexpr index_t n = 4096;
  auto seed = rt.create<word>(n);
  write_codes(rt, on0, seed.write());
  std::array<logical_data<word>, 2> stalled{rt.create<word>(n), rt.create<word>(n)};
  for (const auto& each : stalled) slow_increment(rt, on0, seed.read(), each.write());
  stalled = {};
  auto taker = rt.create<word>(2 * n);
  write_codes(rt, on0, taker.write());
  rt.wait();
  expect_codes(rt, taker.read());
}

TEST_P(regions, a_copy_is_not_recycled_or_overwritten_while_another_device_reads_it) {
  constexpr index_t n = 1000;
  for (const bool drops : {true, false}) {
    auto source = rt.create<word>(n);
    auto result = rt.create<word>(n);
    write_codes(rt, on0, source.write());
    slow_increment(rt, on1, source.read().at(dev0), result.write());
    if (drops) source = rt.create<word>(n);
    rt.fill(source.write(), 0);
    expect_codes(rt, result.read(), 1);
  }
}

TEST(full_device, hands_a_block_on_with_its_users_and_waits_when_none_fits) {
  const simulation sim({.gpus = 2, .memory = 4 * mib});
  runtime rt = sim.start();
  constexpr index_t quarter = mib / cell;
  std::vector<logical_data<word>> results;
  // The same size again takes over a block in use; a larger one waits for the blocks to merge.
  for (const index_t quarters : {3, 3, 1, 4, 2, 3}) {
    auto temporary = rt.create<word>(quarters * quarter);
    write_codes(rt, on0, temporary.write());
    results.push_back(rt.create<word>(64));
    slow_increment(rt, on1, temporary.read(box<1>(0, 64)).at(dev0), results.back().write());
  }
  for (const auto& each : results) expect_codes(rt, each.read(), 1);
  EXPECT_NO_THROW(rt.wait());
}

TEST(full_device, takes_a_whole_array_that_does_not_fit_beside_its_own_tiles) {
  const simulation sim({.gpus = 1, .memory = 16 * mib});
  runtime rt = sim.start();
  auto x = rt.create<word>(999, 1200);
  for (index_t j = 0; j < 1200; j += 300)
    write_codes(rt, on0, x.write(box<2>({0, j}, {999, j + 300})));
  add(rt, on0, x.rw(), 1);
  expect_codes(rt, x.read(), 1);
  EXPECT_NO_THROW(rt.wait());
}

TEST(freed_memory, holds_submission_back_once_much_of_it_waits_for_queued_work) {
  runtime rt(machine::host());
  const logical_token turn = rt.token();
  std::atomic<int> ran = 0;
  for (int submitted = 0; submitted < 40; ++submitted) {
    rt.task(turn.rw(), rt.create<word>(4 * mib).write(box<1>(0, 2 * mib)), [&ran](view<word>) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      ++ran;
    });
    ASSERT_LE(submitted - ran, 10);
  }
  rt.wait();
}

TEST_P(regions, with_large_planes_cross_the_link_whole) {
  auto x = rt.create<word>(5, 260, 260);
  write_codes(rt, on_host, x.write());
  add(rt, on0, x.rw(), 1);
  add(rt, on_host, x.rw(x.bounds().shrunk(1)), 1);
  add(rt, on0, x.rw(x.bounds().shrunk(1)), word{0} - 1);
  expect_codes(rt, x.read(), 1);
}

TEST(copy_engines, take_a_region_plane_by_plane_if_those_are_large) {
  for (const index_t side : {100, 260}) {
    const simulation sim;
    runtime rt = sim.start();
    auto x = rt.create<word>(5, side, side);
    write_codes(rt, on0, x.write());
    rt.prefetch(x.write().at(host));
    rt.wait();
    add(rt, on0, x.rw(), 0);
    expect_codes(rt, x.read(x.bounds().shrunk(1)));
    rt.wait();
    EXPECT_EQ(sim.driver->calls_to("copy_rows"), side == 260 ? 3U : 0U);
  }
}

TEST(without_peer_links, data_goes_through_the_host_once_for_all_readers) {
  runtime rt(machine::parse("sim:devices=3,peers=none"));
  auto x = rt.create<word>(100);
  write_codes(rt, on0, x.write());
  touch(rt, on1, x.read());
  add(rt, exec_place::device(2), x.rw(), 1);
  EXPECT_EQ(rt.stats().bytes_copied(dev0, host), 100 * cell);
  EXPECT_EQ(rt.stats().bytes_copied(), 300 * cell);
  expect_codes(rt, x.read(), 1);
  EXPECT_NO_THROW(rt.wait());
}

}  // namespace
}  // namespace placid::testing
