// Chooses a runtime's options from a seed, and makes its driver fail.
#include "random/stage.hpp"

namespace placid::testing {

namespace {

/// Each purpose has choices of its own.
bool is_chosen(const program_setup& setup, std::uint64_t purpose, std::uint64_t one_in) {
  return std::mt19937_64(setup.seed << 8U | purpose)() % one_in == 0;
}

machine machine_for(const program_setup& setup) {
  machine made = machine::parse(setup.machine);
  made.seed = setup.seed;
  if (setup.is_automatic && made.type == machine::kind::simulated && is_chosen(setup, 1, 3))
    made.clock.emplace();
  return made;
}

runtime_options options_for(const program_setup& setup, const std::atomic<bool>& has_broken) {
  runtime_options made{.backlog = is_chosen(setup, 2, 3) ? std::size_t{5} : std::size_t{4096}};
  if (setup.is_automatic && is_chosen(setup, 3, 3))
    made.placement = std::make_shared<random_policy>();
  made.automatic_replay = setup.replays;
  if (setup.is_observed) made.observe = {.trace = "/dev/null", .profile = true};
  made.on_unreported = [&has_broken](const error& failure) {
    EXPECT_TRUE(has_broken || ::testing::Test::HasFailure()) << failure.what();
  };
  return made;
}

detail::simulated_driver& simulator_of(const detail::topology& devices) {
  return static_cast<detail::simulated_driver&>(*devices.gpu_driver());
}

}  // namespace

stage::stage(const program_setup& wanted)
    : setup(wanted), where(machine_for(wanted)), rt(where, options_for(wanted, has_broken)) {
  if (devices.simulation().runs_devices_on_host())
    simulator_of(devices).inject([this](std::string_view call) { return answer(call); });
}

stage::~stage() {
  EXPECT_TRUE(has_broken || ::testing::Test::HasFailure() || unreported == 0) << unreported;
  rt = runtime(machine::host());
  if (!devices.simulation().runs_devices_on_host()) return;
  detail::simulated_driver& driver = simulator_of(devices);
  driver.inject({});
  EXPECT_THAT(driver.violations(), ::testing::IsEmpty());
  EXPECT_EQ(driver.live_objects(), 0U);
}

/// Under the driver's lock.
detail::result stage::answer(std::string_view call) {
  using enum detail::result;
  // How often events are polled depends on timing, and a seed should give the same fault.
  if (call != "query" && sound_calls_-- == 0) {
    has_broken = true;
    return is_chosen(setup, 4, 3) ? illegal_address : unknown;
  }
  // A body's own allocations are not the runtime's to repeat.
  const bool may_refuse =
      refuses_pages && call == "create_pages" && detail::body_scope::current() == nullptr;
  return may_refuse && refused->is_due() ? out_of_memory : success;
}

void stage::play(const std::function<void()>& program) const {
  try {
    program();
  } catch (const usage_error& problem) {
    ADD_FAILURE() << problem.what();
  } catch (const error& problem) {
    EXPECT_TRUE(has_broken) << problem.what();
  }
}

}  // namespace placid::testing
