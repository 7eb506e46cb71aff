// Seeded random programs, against the interpreter. PLACID_TEST_SEEDS=FIRST:COUNT runs others.
#include "random/random_replay_program.hpp"
#include "support/machines.hpp"

namespace placid::testing {
namespace {

template <template <int> class Program>
void run_seeds(const std::string& machine_text, bool is_automatic = false) {
  const auto [first, count] = test_seeds(is_automatic ? 32 : 48);
  const auto run = [&](std::uint64_t seed) {
    const std::uint64_t rank = 1 + (seed + seed / 16 * 2) % 4;
    const program_setup setup{machine_text, seed, is_automatic};
    if (rank == 1) Program<1>(setup).run();
    if (rank == 2) Program<2>(setup).run();
    if (rank == 3) Program<3>(setup).run();
    if (rank == 4) Program<4>(setup).run();
  };
  for (std::uint64_t seed = first; seed < first + count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
    EXPECT_NO_THROW(run(seed));
  }
}

using random_programs = on_machine;
INSTANTIATE_TEST_SUITE_P(on, random_programs, all_machines, name_machine);

TEST_P(random_programs, match_the_interpreter) {
  run_seeds<random_grid_program>(GetParam());
}

TEST_P(random_programs, match_it_under_tight_budgets) {
  run_seeds<random_memory_program>(GetParam());
}

TEST_P(random_programs, match_it_with_recordings_and_repeating_phases) {
  run_seeds<random_replay_program>(GetParam());
}

TEST_P(random_programs, match_it_with_automatic_placement_budgets_and_replay) {
  run_seeds<random_replay_program>(GetParam(), true);
}

}  // namespace
}  // namespace placid::testing
