// Random chains of stencils under random budgets. PLACID_TEST_SEEDS=FIRST:COUNT runs others.
#include <thread>

#include "random/stage.hpp"
#include "support/chain_program.hpp"
#include "support/plans.hpp"

namespace placid::testing {
namespace {

using random_chains = on_machine;
INSTANTIATE_TEST_SUITE_P(on, random_chains, all_machines, name_machine);

TEST_P(random_chains, match_the_interpreter) {
  for_each_seed(10, [&](std::uint64_t seed) {
    stage on({.machine = GetParam(), .seed = seed, .is_observed = seed % 2 == 1});
    force_host_chains(on.rt);
    limit_for_chain_program(on.rt, seed, devices());
    run_chain_program(on.rt, seed);
  });
}

TEST(random_chains_on_nodes, do_make_chains) {
  runtime rt(machine::parse("sim:devices=2"), {.observe = {.profile = true}});
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    limit_for_chain_program(rt, seed, 2);
    run_chain_program(rt, seed);
  }
  const run_profile run = rt.stats().profile();
  EXPECT_TRUE(
      std::ranges::any_of(run.chains, [](const auto& each) { return each.loops > each.chains; }));
}

TEST(random_chains_on_the_host, spoil_just_what_the_loops_would_whole) {
  for_each_seed(16, [&](std::uint64_t seed) {
    runtime whole(machine::host());
    runtime tiled(machine::host(), {.host_threads = 1 + static_cast<int>(seed % 4)});
    force_host_chains(tiled);
    EXPECT_EQ(run_failing_chain_program(tiled, seed).cells,
              run_failing_chain_program(whole, seed).cells);
  });
}

TEST(random_chains_on_nodes, spoil_just_what_the_loops_would_without_budgets) {
  std::size_t spoiled = 0;
  for_each_seed(16, [&](std::uint64_t seed) {
    const auto expected =
        run_failing_chain_program(std::make_unique<stage>(program_setup{"drawn", seed})->rt, seed);
    stage tiled({"drawn", seed});
    limit_for_chain_program(tiled.rt, seed, tiled.rt.device_count());
    auto found = run_failing_chain_program(tiled.rt, seed).cells;
    for (std::size_t i = 0; expected.has_accumulated && i + 1 < found.size(); ++i) {
      if (!expected.cells[i]) found[i].reset();
    }
    EXPECT_EQ(found, expected.cells);
    spoiled += std::ranges::count(expected.cells, std::optional<std::uint64_t>());
  });
  EXPECT_GT(spoiled, 0U);
}

/// soak.sh runs this one.
TEST(random_chains_on_nodes, match_it_on_several_threads_and_a_failing_driver) {
  for_each_seed(10, [](std::uint64_t seed) {
    std::mt19937_64 random(~seed);
    program_setup setup{.machine = "drawn", .seed = seed, .is_observed = seed % 5 == 0};
    if (random() % 2 == 0) setup.sound_calls = static_cast<long>(random() % (16U << random() % 10));
    stage on(setup);
    const auto play = [&] { on.play([&] { run_chain_program(on.rt, seed); }); };
    on.play([&] { limit_for_chain_program(on.rt, seed, on.rt.device_count()); });
    const std::jthread other([&] {
      if (seed % 3 == 0) play();
    });
    play();
  });
}

}  // namespace
}  // namespace placid::testing
