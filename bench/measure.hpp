// How every case is timed. A case is named "row/system", and main.cpp compares the systems.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

/// Seconds for each item: the median of `repeats` batches, after one to warm up. `batch` ends by
/// waiting for its work. `reset` runs before each, off the clock.
inline double median_time(double items, const std::function<void()>& batch,
                          const std::function<void()>& reset = {}, int repeats = 9) {
  std::vector<double> seconds;
  for (int i = 0; i <= repeats; ++i) {
    if (reset) reset();
    const auto start = std::chrono::steady_clock::now();
    batch();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    if (i > 0) seconds.push_back(took.count() / items);
  }
  std::sort(seconds.begin(), seconds.end());
  return seconds[seconds.size() / 2];
}

inline void require(bool right, const std::string& what) {
  if (!right) throw std::runtime_error("wrong result: " + what);
}

/// Registers a function that returns a median_time(), and throws if its result is wrong.
inline auto* add_case(const std::string& name, const std::function<double()>& measure) {
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): Google Benchmark owns it
  return benchmark::RegisterBenchmark(name.c_str(),
                                      [measure](benchmark::State& state) {
                                        for ([[maybe_unused]] auto once : state) {
                                          try {
                                            state.SetIterationTime(measure());
                                          } catch (const std::exception& problem) {
                                            state.SkipWithError(problem.what());
                                          }
                                        }
                                      })
      ->Iterations(1)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

/// The numbers of devices in the rows of scaling: 2, 4, 8 and so on, and all of them.
inline std::vector<int> scaling_counts(int devices) {
  std::vector<int> counts;
  for (int count = 2; count < devices; count *= 2) counts.push_back(count);
  if (devices > 1) counts.push_back(devices);
  return counts;
}

// One for each source file of cases.
void add_host_cases();
void add_host_pattern_cases();
void add_gpu_pattern_cases();
void add_growth_cases();
void add_feature_growth_cases();
void add_language_cases();
void add_grid_cases();
void add_eviction_cases();
void add_placement_cases();
void add_starpu_cases();
void add_compile_cases();
void add_placid_gpu_cases();
void add_placement_gpu_cases();
void add_handwritten_cases();
void add_replay_cases();
void add_weather_cases();
void add_checkpoint_cases();
void add_chain_cases();
void add_host_chain_cases();
void add_multigrid_cases();
void add_nas_mg_cases();
void add_mesh_cases();
void add_patch_cases();
void add_team_cases();
void add_algorithm_cases();
void add_host_algorithm_cases();
void add_nas_cg_cases();
void add_nested_loop_cases();
void add_scaling_cases(int devices);
void add_cudastf_cases();

}  // namespace bench
