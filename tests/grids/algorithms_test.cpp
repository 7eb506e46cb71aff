// Scans, sorts, select and redistribute. The host compiler builds this file.
#include <placid/placid.hpp>

#include "support/algorithm_program.hpp"
#include "support/gate.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

class algorithms : public on_machine {
protected:
  static bool is_on_gpus() { return GetParam().starts_with("cuda"); }
};
INSTANTIATE_TEST_SUITE_P(on, algorithms, all_machines, name_machine);

TEST_P(algorithms, match_the_standard_library) {
  const auto [first, count] = test_seeds(12);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
    // What races in an algorithm fails it then, as does an index that strays.
    const bool checks = seed % 3 == 1 && !is_on_gpus();
    runtime own(machine::parse(GetParam()), {.observe = {.check = checks}});
    run_algorithm_program(own, seed,
                          is_on_gpus()                ? 1'500'000
                          : devices() == 0 && !checks ? 300'000
                                                      : 20'000);
  }
}

TEST_P(algorithms, refuse_bad_input_and_lose_nothing) {
  expect_algorithms_to_refuse_bad_input(rt);
}

TEST_P(algorithms, give_the_same_bits_in_every_scan_of_doubles) {
  for (const exec_place& where : {far(), exec_place(grid_of(3))})
    expect_repeatable_scans(rt, where, is_on_gpus() ? 5'000'000 : 30'000);
}

TEST(algorithms_on_devices, move_only_the_elements_that_leave) {
  runtime rt(machine::simulated(4));
  const index_t count = 40'000;
  const std::size_t table = sizeof(index_t) * 4 * 6;
  EXPECT_EQ(bytes_to_redistribute(rt, count, [&] { return rt.stats().bytes_copied(); }),
            count / 100 * sizeof(word) + table);
}

TEST(algorithms_on_devices, select_over_links_without_copying_the_blocks) {
  constexpr index_t length = 40'000;
  const auto bytes_copied = [](const char* where) {
    runtime rt(machine::parse(where));
    const auto x = rt.create<index_t>(length);
    const auto count = rt.create<index_t>();
    rt.parallel_for(rt.all_devices(), x.bounds(), x.overwrite(piece),
                    [](index_t i, view<index_t> cells) { cells(i) = i; });
    rt.select(rt.all_devices(), x.read(), x.write(), count.write(),
              [](index_t n) { return n % 2 == 1; });
    EXPECT_EQ(rt.get(count), length / 2);
    const std::size_t bytes = rt.stats().bytes_copied();
    EXPECT_EQ(values_of(rt, x)[length / 2 - 1], length - 1);
    return bytes;
  };
  const std::size_t linked = bytes_copied("sim:devices=4");
  EXPECT_LT(linked, 1000U);
  // The last block must go through the host to the first device.
  EXPECT_GE(bytes_copied("sim:devices=4,unlinked=0-3"), linked + length / 4 * sizeof(index_t));
}

TEST(algorithms_on_devices, name_the_first_bad_key_of_many) {
  runtime rt(machine::simulated(2));
  std::vector<int> keys(20'000);
  keys[15'555] = keys[15'556] = keys[19'000] = 2;
  const auto x = rt.adopt(keys).named("x");
  EXPECT_THAT([&] { (void)rt.redistribute(rt.all_devices(), x.read(), x.rw()); },
              throws<usage_error>("(15555) of \"x\""));
}

TEST(algorithms_without_nvcc, run_on_simulated_devices_and_do_not_wait) {
  runtime rt(machine::simulated(3));
  std::vector<int> values(7);
  const auto x = rt.adopt(values);
  const auto count = rt.create<index_t>();
  const gate start;
  rt.task(x.write(), [start](view<int> cells) {
    start.pass();
    std::ranges::copy(std::array{4, 1, 6, 2, 5, 0, 3}, cells.data());
  });
  rt.sort(rt.all_devices(), x.rw());
  rt.inclusive_scan(rt.all_devices(), x.read(), x.write(), op::sum);
  rt.select(rt.all_devices(), x.read(), x.write(), count.write(), [](int n) { return n % 2 == 1; });
  start.open();
  EXPECT_EQ(rt.get(count), 4);
  rt.wait();
  EXPECT_THAT(values, ::testing::ElementsAre(1, 3, 15, 21, 10, 15, 21));
  EXPECT_GT(rt.stats().peak_bytes(data_place::device(2)), 0U);
}

TEST(algorithms_without_nvcc, sort_memory_with_gaps_where_they_are_told_to) {
  runtime rt(machine::simulated());
  std::vector<int> values{3, 9, 1, 9, 2};
  const auto x = rt.adopt(values.data(), strided{2}, 3);
  rt.sort(exec_place::host(), x.rw());
  rt.wait();
  EXPECT_THAT(values, ::testing::ElementsAre(1, 9, 2, 9, 3));
  EXPECT_EQ(rt.stats().peak_bytes(data_place::device(0)), 0U);
}

TEST(algorithms_without_nvcc, decide_a_loop_by_a_count) {
  runtime rt(machine::simulated(2));
  std::vector<int> values{5, 900, 17, 64};
  const auto x = rt.adopt(values);
  const auto kept = rt.create<int>(4);
  const auto left = rt.create<index_t>();
  rt.fill(left.write(), 1);
  const auto halve = [&] {
    rt.parallel_for(x.bounds(), x.rw(), [](index_t i, view<int> cells) { cells(i) /= 2; });
    rt.select(rt.all_devices(), x.read(), kept.write(), left.write(), [](int n) { return n > 0; });
  };
  EXPECT_EQ(rt.repeat_while(left, halve), 10);
}

}  // namespace
}  // namespace placid::testing
