// Random meshes and partitions, against the interpreter. PLACID_TEST_SEEDS=FIRST:COUNT runs others.
#include "random/stage.hpp"
#include "support/mesh_program.hpp"
#include "support/plans.hpp"

namespace placid::testing {
namespace {

/// Calls play(stage) for each seed. Returns how many steps ran from the cache.
template <class Choose, class Play>
std::size_t for_each_mesh(const std::string& machine_text, std::uint64_t usual_count, Choose choose,
                          Play play) {
  std::size_t cached = 0;
  const auto [first, count] = test_seeds(usual_count);
  for (std::uint64_t seed = first; seed < first + count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
    program_setup setup{machine_text, seed};
    choose(setup);
    stage shared(setup);
    if (seed % 7 == 0) check_cached_plans(shared.rt);
    shared.play([&] { play(shared); });
    cached += cached_runs(shared.rt);
  }
  return cached;
}

void observe_some(program_setup& setup) {
  setup.is_observed = setup.seed % 5 == 0;
}

/// Neither a failure nor a pause keeps every third program from caching its steps.
void play_mesh(stage& on) {
  const bool is_calm = on.setup.seed % 3 == 1;
  if (is_calm) ignore_pauses(on.rt);
  run_mesh_program(on.rt, on.setup.seed, !is_calm && on.setup.sound_calls < 0);
}

using random_meshes = on_machine;
INSTANTIATE_TEST_SUITE_P(on, random_meshes, all_machines, name_machine);

TEST_P(random_meshes, match_the_interpreter) {
  EXPECT_GT(for_each_mesh(GetParam(), 12, observe_some, play_mesh), 0U);
}

TEST_P(random_meshes, move_exactly_the_stale_rows_and_the_sums) {
  std::size_t checked = 0;
  for_each_mesh(GetParam(), 6, observe_some, [&](stage& on) {
    const auto at_devices = [&rt = on.rt] {
      const statistics now = rt.stats();
      std::size_t bytes = 0;
      for (int to = 0; to < rt.device_count(); ++to) {
        for (int from = -1; from < rt.device_count(); ++from)
          bytes += now.bytes_copied(data_place::device(from), data_place::device(to));
      }
      return bytes;
    };
    checked += run_metered_mesh_program(on.rt, on.setup.seed, {1, at_devices});
  });
  EXPECT_EQ(checked > 0, devices() > 1);
}

/// soak.sh runs this one.
TEST(random_meshes_on_nodes, match_the_interpreter_with_a_failing_driver) {
  const auto break_some = [](program_setup& setup) {
    std::mt19937_64 random(~setup.seed);
    observe_some(setup);
    const std::uint64_t most_calls = 16U << random() % 10;
    if (random() % 2 == 0) setup.sound_calls = static_cast<long>(random() % most_calls);
  };
  for_each_mesh("drawn", 12, break_some, play_mesh);
}

}  // namespace
}  // namespace placid::testing
