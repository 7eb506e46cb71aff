// Random programs with checkpoints. PLACID_TEST_SEEDS=FIRST:COUNT runs others.
#include <thread>

#include "checkpoints/fixtures.hpp"
#include "checkpoints/random_program.hpp"
#include "random/stage.hpp"

namespace placid::testing {
namespace {

void run_checkpoint_seeds(const std::string& machine_text, bool is_troubled) {
  const auto [first, count] = test_seeds(12);
  for (std::uint64_t seed = first; seed < first + count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
    program_setup setup{.machine = machine_text, .seed = seed, .is_observed = seed % 5 == 0};
    std::mt19937_64 random(~seed);
    const std::uint64_t most_calls = 16U << random() % 8;
    if (is_troubled && random() % 2 == 0)
      setup.sound_calls = static_cast<long>(random() % most_calls);
    const temporary_folder folder;
    {
      stage shared(setup);
      shared.play(
          [&] { run_checkpoint_program(shared.rt, seed, folder / "", setup.sound_calls < 0); });
    }
    EXPECT_THAT(files_in(folder / ""), ::testing::IsSubsetOf({"0", "1"}));
  }
}

using random_checkpoints = on_machine;
INSTANTIATE_TEST_SUITE_P(on, random_checkpoints, checkpoint_machines, name_machine);

/// soak.sh runs this one, and the next.
TEST_P(random_checkpoints, match_a_plain_vector) {
  run_checkpoint_seeds(GetParam(), false);
}

TEST(random_checkpoints_on_nodes, are_right_or_fail_with_a_failing_driver) {
  run_checkpoint_seeds("drawn", true);
}

TEST_P(random_checkpoints, may_come_from_several_threads) {
  const temporary_folder folder;
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (word added = 0; added < 3; ++added) {
    threads.emplace_back([&, added] {
      const std::string file = folder / std::to_string(added);
      const auto loaded = rt.create<word>(20, 10);
      for (int round = 0; round < 5; ++round) {
        hdf5::save(rt, file, {{"u", make_field(rt, rt.all_devices(), 20, 10, added + round)}});
        hdf5::load(rt, rt.all_devices(), file, {{"u", loaded}});
        EXPECT_EQ(wrong_cells(rt, loaded, added + round), 0);
      }
    });
  }
}

}  // namespace
}  // namespace placid::testing
