// Random steps on patches. PLACID_TEST_SEEDS=FIRST:COUNT runs others.
#include <thread>

#include "random/stage.hpp"
#include "support/patch_program.hpp"
#include "support/plans.hpp"

namespace placid::testing {
namespace {

using random_patches = on_machine;
INSTANTIATE_TEST_SUITE_P(on, random_patches, all_machines, name_machine);

TEST_P(random_patches, match_a_plain_vector) {
  for_each_seed(8, [&](std::uint64_t seed) {
    stage on({.machine = GetParam(), .seed = seed, .is_observed = seed % 4 == 1});
    ignore_pauses(on.rt);
    // The most patches do not fit in this, so their loops and copies are cut.
    for (int device = 0; device < devices() && seed % 3 == 0; ++device)
      on.rt.set_budget(data_place::device(device), 96 << 10);
    run_patch_program(on.rt, seed);
  });
}

TEST(random_patches_on_nodes, match_it_on_several_threads_and_a_failing_driver) {
  for_each_seed(8, [](std::uint64_t seed) {
    std::mt19937_64 random(~seed);
    program_setup setup{.machine = "drawn", .seed = seed};
    if (random() % 2 == 0) setup.sound_calls = static_cast<long>(random() % (16U << random() % 8));
    stage on(setup);
    const auto play = [&] { on.play([&] { run_patch_program(on.rt, seed); }); };
    const std::jthread other([&] {
      if (seed % 3 == 0) play();
    });
    play();
  });
}

}  // namespace
}  // namespace placid::testing
