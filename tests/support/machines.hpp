// Fixtures that run one test on several machines. Those with a GPU are skipped without one.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <placid/core.hpp>
#include <string>

#include "driver/simulated/simulated_driver.hpp"

namespace placid::testing {

/// Empty if tests can use a GPU. With PLACID_TEST_REQUIRE_GPU set, having none is a failure.
std::string why_no_gpu();

/// The first seed and how many to run: those of PLACID_TEST_SEEDS=FIRST:COUNT, or 1 and `count`.
std::pair<std::uint64_t, std::uint64_t> test_seeds(std::uint64_t count);

/// Calls play(seed) for each of those, until one fails.
template <class Play>
void for_each_seed(std::uint64_t usual_count, Play play) {
  const auto [first, count] = test_seeds(usual_count);
  for (std::uint64_t seed = first; seed < first + count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("PLACID_TEST_SEEDS=" + std::to_string(seed) + ":1");
    play(seed);
  }
}

class on_machine : public ::testing::TestWithParam<std::string> {
protected:
  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] int devices() const { return rt.device_count(); }
  /// The last device, or the host if there is none.
  [[nodiscard]] exec_place far() const { return exec_place::device(devices() - 1); }

  /// A grid of this many places, dealt over the devices, or all of the host.
  [[nodiscard]] exec_place_grid grid_of(int count) const;

  runtime rt{machine::host()};
};

std::string name_machine(const ::testing::TestParamInfo<std::string>& info);

inline const auto all_machines = ::testing::Values<std::string>(
    "host", "sim", "sim:devices=4", "sim:devices=4,peers=none", "cuda:devices=1", "cuda:devices=4",
    "cuda:devices=4,peers=none", "cuda:devices=2,driver=12.0");
inline const auto machines_with_devices =
    ::testing::Values<std::string>("sim:devices=2", "cuda:devices=2");
inline const auto linked_machines =
    ::testing::Values<std::string>("sim:devices=4", "cuda:devices=4");
inline const auto gpu_machines = ::testing::Values<std::string>("cuda:devices=1", "cuda:devices=4");

/// A simulated machine whose driver the test can inspect and make fail. At the end nothing may be
/// left allocated, and no rule broken.
class simulation {
public:
  explicit simulation(const detail::simulated_machine& wanted = {.gpus = 2});
  simulation(const simulation&) = delete;
  simulation& operator=(const simulation&) = delete;
  ~simulation();

  /// On these GPUs, or all of them.
  [[nodiscard]] runtime start(std::vector<int> gpus = {},
                              const runtime_options& options = {}) const;

  std::shared_ptr<detail::simulated_driver> driver;
  bool expects_violations = false;
};

/// Sets a variable for its scope.
class environment_variable {
public:
  environment_variable(const char* name, const std::string& value);
  environment_variable(const environment_variable&) = delete;
  environment_variable& operator=(const environment_variable&) = delete;
  ~environment_variable();

private:
  const char* name_;
  std::optional<std::string> before_;
};

/// Matches a function that throws an Error whose message holds every part.
template <class Error, class... Parts>
auto throws(const Parts&... parts) {
  return ::testing::ThrowsMessage<Error>(
      ::testing::AllOf(::testing::_, ::testing::HasSubstr(parts)...));
}

}  // namespace placid::testing
