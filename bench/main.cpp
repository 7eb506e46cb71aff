// Runs the cases, then holds Placid's time against each baseline's from this same run.
#include <array>
#include <cmath>
#include <cstdio>
#include <map>
#include <placid/core.hpp>

#include "patterns.hpp"

namespace {

struct target {
  std::string_view row;
  const char* baseline;
  double speedup;  // the least baseline time over Placid's time; 0 if shown only for comparison
  /// If not 0, the target is instead that Placid takes at most this many microseconds more,
  double most_added = 0;
  /// or that the two times differ by at most this share of the baseline's.
  double most_error = 0;

  /// Such as "0.800 met".
  void print_verdict(double ours, double theirs) const {
    const auto word = [](bool is_met) { return is_met ? "met" : "MISSED"; };
    if (speedup > 0) std::printf(" %8.3f %s", speedup, word(theirs / ours >= speedup));
    if (most_added > 0) std::printf("  +%.1f us %s", most_added, word(ours - theirs <= most_added));
    if (most_error > 0) {
      std::printf("   +-%2.0f%% %s", 100 * most_error,
                  word(std::abs(ours - theirs) <= most_error * theirs));
    }
  }
};

constexpr auto targets = std::to_array<target>({
    {"empty_task", "cudastf", 10},
    {"kernel_chain", "handwritten", 1 / 1.15},
    {"kernel_chain", "cudastf", 0},
    {"kernel_stencil", "cudastf", 2},
    {"round_trip", "cudastf", 2.5},
    {"round_trip", "handwritten", 0},
    {"host_tasks", "cudastf", 10},
    {"one_element", "cudastf", 300},
    {"triad", "handwritten", 1 / 1.03},
    {"triad", "cudastf", 0},
    {"stencil_3d", "handwritten", 1 / 1.05},
    {"stencil_3d", "cudastf", 0},
    {"dot", "copy", 1 / 1.08},
    {"four_devices", "one_device", 1 / 1.1},
    {"cholesky", "handwritten", 1},
    {"cholesky", "cudastf", 1.1},
    {"transpose", "handwritten", 1 / 1.05},
    {"row_sum", "handwritten", 1 / 1.05},
    {"scan", "cub", 1 / 1.05},
    {"float_scan", "cub", 1 / 1.55},
    {"sort", "cub", 1 / 1.05},
    {"sort_pairs", "cub", 1 / 1.05},
    {"select", "cub", 1 / 1.05},
    {"scan_on_4", "one_device", 1 / 1.6},
    {"float_scan_on_4", "one_device", 1 / 1.6},
    {"sort_on_4", "one_device", 1 / 2.5},
    {"sort_pairs_on_4", "one_device", 1 / 2.5},
    {"select_on_4", "one_device", 0},
    {"host_scan", "tbb", 1 / 1.1},
    {"host_sort", "tbb", 1 / 1.1},
    {"host_select", "tbb", 1 / 1.1},
    {"particle_bytes", "leavers", 1 / 1.2},
    {"particle_step", "staying", 0},
    {"nas_cg_A", "own_graph", 1 / 1.1},
    {"nas_cg_A", "cusparse", 1 / 1.1},
    {"nas_cg_B", "own_graph", 1 / 1.1},
    {"nas_cg_B", "cusparse", 1 / 1.1},
    {"nas_cg_A_read", "own_graph", 1 / 1.1},
    {"nas_cg_A_read", "cusparse", 1 / 1.1},
    {"nas_cg_B_read", "own_graph", 1 / 1.1},
    {"nas_cg_B_read", "cusparse", 1 / 1.1},
    {"nested_loops", "get", 0},
    {"four_nests", "in_turn", 0},
    {"checkpoints", "no_saving", 1 / 1.05},
    {"chains", "in_core", 0.7},
    {"chains_read", "in_core", 0.4},
    {"host_heat", "openmp", 1.8},
    {"sweep", "link", 1 / 1.3},
    {"half_cholesky", "in_core", 0.8},
    {"half_right", "in_core", 0.8},
    {"recorded_chain", "handwritten", 1 / 1.1},
    {"time_loop", "handwritten", 2.5},
    {"kernel_tasks", "handwritten", 2.5},
    {"multigrid_64", "own_graph", 1 / 1.25},
    {"multigrid_64", "handwritten", 0},
    {"recorded_cycle", "own_graph", 1 / 1.25},
    {"multigrid_256", "own_graph", 1 / 1.04},
    {"multigrid_256", "handwritten", 0},
    {"eight_devices", "one_device", 1 / 1.5},
    {"nas_mg_S", "wrapped", 1 / 1.15},
    {"nas_mg_S", "own_graph", 1 / 1.2},
    {"nas_mg_S", "handwritten", 0},
    {"nas_mg_W", "wrapped", 1 / 1.15},
    {"nas_mg_W", "own_graph", 1 / 1.2},
    {"nas_mg_W", "handwritten", 0},
    {"nas_mg_B", "wrapped", 1 / 1.05},
    {"nas_mg_B", "own_graph", 1 / 1.05},
    {"nas_mg_B", "handwritten", 0},
    {"edges_10M", "handwritten", 1 / 1.05},
    {"edges_10M_on_4", "one_device", 1 / 1.15},
    {"edges_100M", "handwritten", 1 / 1.05},
    {"edges_100M_on_4", "one_device", 1 / 1.15},
    {"product_10M", "handwritten", 1 / 1.05},
    {"product_10M_on_4", "one_device", 1 / 1.15},
    {"product_100M", "handwritten", 1 / 1.05},
    {"product_100M_on_4", "one_device", 1 / 1.15},
    {"ghosts", "fifty_steps", 1},
    {"more_ghosts", "usual", 1 / 1.5},
    {"small_patches", "own_graph", 0},
    {"small_patches", "recorded", 0},
    {"large_patches", "own_graph", 0},
    {"large_patches", "recorded", 0},
    {"many_patches", "own_graph", 0},
    {"many_patches", "recorded", 0},
    {"first_run", "replay_off", 1 / 1.1},
    {"second_run", "replay_off", 1 / 1.1},
    {"steady_loop", "one_place", 0},
    {"weather", "own_graph", 1 / 1.05},
    {"weather", "handwritten", 0},
    {"weather", "replay_off", 0},
    {"never_repeats", "replay_off", 1 / 1.03},
    {"long_kernels", "replay_off", 1 / 1.03},
    {"flag_loop", "get", 0},
    {"long_recording", "short", 1 / 1.5},
    {"evicting_task", "few_arrays", 1 / 1.25},
    {"victim", "few_arrays", 1 / 1.25},
    {"victim_books", "few_arrays", 0},
    {"compile_axpy", "cudastf", 6},
    {"compile_core", "cudastf", 6},
    {"host_stencil", "openmp", 1},
    {"host_stencil", "starpu", 0},
    {"host_replay", "submitted", 1},
    {.row = "traced", .baseline = "off", .speedup = 0, .most_added = 1},
    {"profiled", "off", 0},
    {"c_task", "cpp", 1 / 1.3},
    {"plan_place", "two_devices", 1 / 1.5},
    {"submit_place", "two_devices", 1 / 1.5},
    {"even_4", "cyclic", 1 / 1.05},
    {"even_8", "cyclic", 1 / 1.05},
    {"larger_8", "cyclic", 1 / 1.05},
    {"uneven_4", "cyclic", 1.15},
    {"uneven_8", "cyclic", 1.15},
    {"slow_links_4", "cyclic", 0},
    {"slow_links_8", "cyclic", 0},
    {"even_64", "cyclic", 0},
    {.row = "choosing", .baseline = "named", .speedup = 0, .most_added = 1},
    {.row = "prediction", .baseline = "real", .speedup = 0, .most_error = 0.15},
    {"auto_shared", "cyclic", 0},
    {"auto_kernels", "named", 0},
    {"more_arrays", "usual", 1 / 1.5},
    {"more_tiles", "usual", 1 / 1.5},
    {"more_windows", "usual", 1 / 1.5},
    {"more_accesses", "usual", 1 / 1.5},
    {"evicted_windows", "usual", 1 / 1.5},
    {"more_threads", "usual", 1 / 1.5},
    {"more_probes", "usual", 1 / 1.5},
    {"more_appends", "usual", 1 / 1.5},
    {"more_columns", "usual", 1 / 1.5},
    {"more_rows", "usual", 1 / 1.5},
    {"more_boxes", "usual", 1 / 1.5},
    {"yet_more_boxes", "usual", 1 / 1.5},
    {"longer_log", "usual", 1 / 1.5},
    {"more_loop_tiles", "usual", 1 / 1.5},
    {"more_guards", "usual", 1 / 1.5},
});

class ratio_reporter : public benchmark::ConsoleReporter {
public:
  explicit ratio_reporter(int devices) : ConsoleReporter(OO_None), devices_(devices) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    ConsoleReporter::ReportRuns(runs);
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      // A case that threw has set no time.
      failed_ |= run.real_accumulated_time == 0;
      if (run.real_accumulated_time > 0) {
        microseconds_[run.run_name.function_name].push_back(run.real_accumulated_time * 1e6);
      }
    }
  }

  void Finalize() override {
    std::printf("\n%-20s %14s  %-12s %14s %9s %8s\n", "row", "Placid (us)", "baseline", "(us)",
                "speed-up", "target");
    for (const target& each : targets) print_row(each);
    for (const std::string row : {"more_edges", "more_teams", "more_particles", "wider_chain",
                                  "longer_chain", "longer_step", "more_patches", "tiled_patches",
                                  "tiled_lists", "more_datasets", "larger_save"}) {
      print_row({row, "usual", 1 / 1.5});
      print_row({row + "_bytes", "usual", 1 / 1.5});
    }
    for (const int count : bench::scaling_counts(devices_)) {
      for (const char* kind : {"strong_", "weak_"})
        print_row({kind + std::to_string(count), "one_device", 0});
    }
    for (const auto& [where, baseline] : {std::pair("gpu_", "handwritten"),
                                          {"gpu_", "cudastf"},
                                          {"host_", "openmp"},
                                          {"host_", "starpu"}}) {
      for (const bench::pattern& each : bench::patterns())
        print_row({where + each.name, baseline, 0});
    }
  }

  [[nodiscard]] bool failed() const { return failed_; }

private:
  void print_row(const target& wanted) {
    const std::string row(wanted.row);
    const double ours = median(row, "placid");
    const double theirs = median(row, wanted.baseline);
    if (ours == 0 || theirs == 0) {
      std::printf("%-20s %14s  %-12s not measured\n", row.c_str(), "", wanted.baseline);
      return;
    }
    std::printf("%-20s %14.3f  %-12s %14.3f %9.3f", row.c_str(), ours, wanted.baseline, theirs,
                theirs / ours);
    wanted.print_verdict(ours, theirs);
    std::printf("\n");
  }

  /// Over --benchmark_repetitions; 0 if the case did not run.
  double median(const std::string& row, const char* system) {
    std::vector<double>& times = microseconds_[row + '/' + system];
    std::sort(times.begin(), times.end());
    return times.empty() ? 0 : times[times.size() / 2];
  }

  std::map<std::string, std::vector<double>> microseconds_;
  int devices_;
  bool failed_ = false;
};

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  bool has_gpu = false;
  {
    const placid::runtime probe{placid::machine{}};
    benchmark::AddCustomContext("machine", probe.describe());
    has_gpu = probe.device_count() > 0;
  }
  const int devices = has_gpu ? placid::runtime().device_count() : 0;
  if (has_gpu) {
#ifdef WITH_NVCC
    bench::add_placid_gpu_cases();
    bench::add_handwritten_cases();
    bench::add_replay_cases();
    bench::add_placement_gpu_cases();
    bench::add_weather_cases();
    bench::add_checkpoint_cases();
    bench::add_chain_cases();
    bench::add_multigrid_cases();
    bench::add_nas_mg_cases();
    bench::add_mesh_cases();
    bench::add_patch_cases();
    bench::add_team_cases();
    bench::add_algorithm_cases();
    bench::add_nas_cg_cases();
    bench::add_nested_loop_cases();
    bench::add_gpu_pattern_cases();
    bench::add_scaling_cases(devices);
#endif
#ifdef WITH_CUDASTF
    bench::add_cudastf_cases();
#endif
  }
  bench::add_host_cases();
  bench::add_host_algorithm_cases();
  bench::add_host_chain_cases();
  bench::add_host_pattern_cases();
  bench::add_growth_cases();
#ifdef WITH_HDF5
  bench::add_feature_growth_cases();
#endif
  bench::add_language_cases();
  bench::add_grid_cases();
  bench::add_eviction_cases();
  bench::add_placement_cases();
#ifdef WITH_STARPU
  bench::add_starpu_cases();
#endif
#ifdef WITH_NVCC
  bench::add_compile_cases();
#endif
  ratio_reporter reporter(devices);
  benchmark::RunSpecifiedBenchmarks(&reporter);
  return reporter.failed() ? 1 : 0;
} catch (const std::exception& problem) {
  (void)std::fprintf(stderr, "placid_bench: %s\n", problem.what());
  return 1;
}
