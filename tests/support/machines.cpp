// Sets up and checks the machines that tests run on.
#include "support/machines.hpp"

#include <cctype>
#include <cstdlib>
#include <numeric>

#include "api/engine_lifetime.hpp"
#include "support/work.hpp"

#ifdef __SANITIZE_THREAD__
/// oneTBB is not instrumented, so its allocator seems to race when it clears a reused block.
extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:libtbb.so.12\n";
}
#endif

namespace placid::testing {

std::string why_no_gpu() {
  std::string reason;
  try {
    const detail::topology probe(machine::cuda());
    if (!work_is_compiled_for_gpus()) reason = "the tests were built without nvcc";
  } catch (const device_error& problem) {
    reason = problem.what();
  }
  if (!reason.empty() && std::getenv("PLACID_TEST_REQUIRE_GPU") != nullptr) ADD_FAILURE() << reason;
  return reason;
}

std::pair<std::uint64_t, std::uint64_t> test_seeds(std::uint64_t count) {
  std::uint64_t first = 1;
  if (const char* chosen = std::getenv("PLACID_TEST_SEEDS")) {
    std::istringstream text(chosen);
    char colon = 0;
    EXPECT_TRUE(text >> first >> colon >> count) << "PLACID_TEST_SEEDS is FIRST:COUNT";
  }
  return {first, count};
}

void on_machine::SetUp() {
  if (GetParam().starts_with("cuda")) {
    if (const std::string reason = why_no_gpu(); !reason.empty()) GTEST_SKIP() << reason;
  }
  rt = runtime(machine::parse(GetParam()));
}

void on_machine::TearDown() {
  // A race that the simulated driver found surfaces here, if not before.
  EXPECT_NO_THROW(rt.wait());
}

exec_place_grid on_machine::grid_of(int count) const {
  const exec_place_grid all = rt.all_devices();
  std::vector<exec_place> places(count);
  for (int i = 0; i < count; ++i) places[i] = all[i % all.size()];
  return exec_place_grid(places);
}

std::string name_machine(const ::testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

simulation::simulation(const detail::simulated_machine& wanted)
    : driver(std::make_shared<detail::simulated_driver>(wanted)) {}

simulation::~simulation() {
  EXPECT_EQ(driver->violations().empty(), !expects_violations)
      << ::testing::PrintToString(driver->violations());
  EXPECT_EQ(driver->live_objects(), 0U);
}

runtime simulation::start(std::vector<int> gpus, const runtime_options& options) const {
  if (gpus.empty()) {
    gpus.resize(driver->info().gpus.size());
    std::iota(gpus.begin(), gpus.end(), 0);
  }
  return runtime(detail::make_engine(detail::topology(driver, gpus), options));
}

environment_variable::environment_variable(const char* name, const std::string& value)
    : name_(name) {
  if (const char* before = std::getenv(name_)) before_ = before;
  setenv(name_, value.c_str(), 1);
}

environment_variable::~environment_variable() {
  if (before_) {
    setenv(name_, before_->c_str(), 1);
  } else {
    unsetenv(name_);
  }
}

}  // namespace placid::testing
