// Chooses a runtime's options from a seed, and makes its driver fail.
#include "random/stage.hpp"

#include "api/runtime_core.hpp"
#include "engine/session.hpp"
#include "observe/trace_builder.hpp"

namespace placid::testing {

namespace {

/// Each purpose has choices of its own.
bool is_chosen(const program_setup& setup, std::uint64_t purpose, std::uint64_t one_in) {
  return std::mt19937_64(setup.seed << 8U | purpose)() % one_in == 0;
}

/// Any node that the simulator can play, with only those faults that a trial finds.
machine drawn_machine(const program_setup& setup) {
  std::mt19937_64 random(setup.seed * 977);
  const auto chance = [&](unsigned one_in) { return random() % one_in == 0; };
  machine made = machine::simulated(1 + static_cast<int>(random() % 5));
  made.node = {.gpus = 2 + static_cast<int>(random() % 4),
               .is_pcie = chance(2),
               .has_concurrent_managed = !chance(4),
               .fails_host_pages = chance(4),
               .replays_as_gpus = chance(2)};
  for (int gpu = 0; gpu < made.node.gpus; ++gpu) {
    if (!chance(4)) made.gpus.insert(chance(2) ? made.gpus.begin() : made.gpus.end(), gpu);
    for (int other = 0; other < gpu; ++other) {
      if (chance(5)) made.unlinked.emplace_back(gpu, other);
      if (made.node.is_pcie && chance(6)) made.node.corrupting.emplace_back(gpu, other);
    }
  }
  made.peers = !chance(6);
  made.host_pages = !chance(8);
  made.cuda_version = chance(4) ? 12000 : 0;
  return made;
}

machine machine_for(const program_setup& setup) {
  machine made = setup.machine == "drawn" ? drawn_machine(setup) : machine::parse(setup.machine);
  // The default seed would share a driver with tests whose raw memory keeps a context for good.
  made.seed = setup.seed + 1;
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

/// An event that stayed behind would be missing from the report, with all that follow it.
void expect_all_events_retired(runtime& rt) {
  try {
    rt.wait(tasks_only);
  } catch (const task_error&) {  // NOLINT(bugprone-empty-catch): the program has planned it
  }
  (void)rt.stats().profile();
  std::unordered_set<detail::serial_number> unretired;
  detail::session(detail::runtime_core::of(rt))->trace->list_needed_outcomes(unretired);
  EXPECT_THAT(unretired, ::testing::IsEmpty());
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
  if (setup.is_observed && setup.sound_calls < 0) expect_all_events_retired(rt);
  rt = runtime(machine::host());
  if (!devices.simulation().runs_devices_on_host()) return;
  detail::simulated_driver& driver = simulator_of(devices);
  driver.inject({});
  EXPECT_THAT(driver.violations(), ::testing::IsEmpty());
  EXPECT_EQ(driver.live_objects(), 0U);
}

bool stage::is_all_linked() const {
  for (int a = 0; a < devices.device_count(); ++a) {
    for (int b = 0; b < a; ++b) {
      if (!devices.linked(detail::place_id::device(a), detail::place_id::device(b))) return false;
    }
  }
  return true;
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
