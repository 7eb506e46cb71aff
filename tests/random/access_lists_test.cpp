// Tasks with long lists of random, overlapping boxes, against the same arithmetic on a vector.
#include <random>

#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {
namespace {

using source_views = std::span<const view<const word, 2>>;
using target_views = std::span<const view<word, 2>>;

/// Each target gains the sum of its source, which may hold what an earlier target gained.
void pass_sums_on(source_views sources, target_views targets) {
  for (std::size_t k = 0; k < sources.size(); ++k) {
    word sum = 1;
    for_each_point(sources[k].bounds(), [&](auto at) { sum += sources[k](at[0], at[1]); });
    for_each_point(targets[k].bounds(), [&](auto at) { targets[k](at[0], at[1]) += sum; });
  }
}

void run_access_lists(std::uint64_t seed) {
  static constexpr index_t side = 96;
  std::mt19937_64 random(seed);
  const auto below = [&](index_t limit) { return static_cast<index_t>(random() % limit); };
  const auto random_box = [&] {
    const index_t i = below(side - 12);
    const index_t j = below(side - 12);
    return box<2>({i, j}, {i + 1 + below(12), j + 1 + below(12)});
  };
  std::vector<word> values(side * side, 1);
  std::vector<word> expected = values;
  const auto in_expected = [&](const box<2>& cells) {
    return view<word, 2>(&expected[cells.lo[0] * side + cells.lo[1]], cells, {side, 1});
  };
  runtime rt(machine::simulated(2));
  // Two whole copies do not fit, so the boxes of a task must share their memory.
  if (below(2) == 0) rt.set_budget(data_place::device(0), 2 * sizeof(word) * side * side - 1);
  const auto x = rt.adopt(values.data(), side, side);
  for (int task = 0; task < 4; ++task) {
    std::vector<data_access<const word, 2>> reads;
    std::vector<data_access<word, 2>> writes;
    std::vector<view<const word, 2>> sources;
    std::vector<view<word, 2>> targets;
    for (index_t left = 2 + below(60); left > 0; --left) {
      reads.push_back(x.read(sources.emplace_back(in_expected(random_box())).bounds()));
      writes.push_back(x.rw(targets.emplace_back(in_expected(random_box())).bounds()));
    }
    pass_sums_on(sources, targets);
    rt.task(exec_place::device(static_cast<int>(below(3)) - 1), reads, writes,
            either{[](stream, source_views, target_views) {}, pass_sums_on});
  }
  x.detach();
  EXPECT_TRUE(values == expected);
}

TEST(access_lists, fuzzed_overlaps_see_one_memory) {
  const auto [first, count] = test_seeds(32);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
    EXPECT_NO_THROW(run_access_lists(seed));
  }
}

TEST(access_lists, that_cannot_fit_are_refused_with_their_number) {
  runtime rt(machine::simulated());
  rt.set_budget(data_place::device(0), 1 << 20);
  const auto x = rt.create<word>(20'000);
  std::vector<data_access<word, 1>> cells;
  for (index_t i = 0; i < x.size(); i += 2) cells.push_back(x.write(box<1>(i, i + 1)));
  EXPECT_THAT([&] { rt.task(cells, [](stream, std::span<const view<word>>) {}); },
              throws<out_of_memory>("2560000 bytes", " more, but the budget is 1 MiB"));
}

}  // namespace
}  // namespace placid::testing
