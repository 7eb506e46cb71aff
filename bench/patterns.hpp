// Standard patterns of dependencies, and the shortest task that a system runs well in each.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <placid/macros.hpp>
#include <thread>

#include "measure.hpp"

namespace bench {

using stamp = std::uint64_t;

/// Its tasks are numbered step by step. Each writes one output, which has that number too.
class pattern {
public:
  static constexpr int width = 16;
  static constexpr int steps = 32;
  using rule = std::vector<int> (*)(int step, int column);

  /// `reads` gives columns of the step before, which need not exist.
  pattern(const char* title, int edges, rule reads, bool grows = false) : name(title) {
    int before = 0;
    for (int step = 0; step < steps; ++step) {
      const int first = tasks() - before;
      const int count = grows ? 1 << std::min(step, std::countr_zero(unsigned{width})) : width;
      for (int column = 0; column < count; ++column) {
        std::vector<int>& own = inputs.emplace_back();
        for (const int each : step > 0 ? reads(step, column) : std::vector<int>{}) {
          if (each >= 0 && each < before) own.push_back(first + each);
        }
        edges -= static_cast<int>(own.size());
      }
      widths.push_back(before = count);
    }
    require(edges == 0, "the edges of " + name);
  }

  [[nodiscard]] int tasks() const { return static_cast<int>(inputs.size()); }

  std::string name;
  std::vector<std::vector<int>> inputs;
  std::vector<int> widths;
};

inline const std::vector<pattern>& patterns() {
  using list = std::vector<int>;
  constexpr int width = pattern::width;
  const auto butterfly = [](int step, int i) {
    const int stride = 1 << (step - 1) % std::countr_zero(unsigned{width});
    return list{i - stride, i, i + stride};
  };
  const auto every_column = [](int /*step*/, int /*column*/) {
    list all(width);
    std::iota(all.begin(), all.end(), 0);
    return all;
  };
  // clang-format off
  static const std::vector<pattern> all{
      {"chains", 496, [](int, int i) { return list{i}; }},
      {"line", 1426, [](int, int i) { return list{i - 1, i, i + 1}; }},
      {"ring", 1488, [](int, int i) { return list{(i + width - 1) % width, i, (i + 1) % width}; }},
      {"fft", 1264, butterfly},
      {"tree", 462, [](int, int i) { return list{i / 2}; }, true},
      {"all", 7936, every_column}};
  // clang-format on
  return all;
}

/// What one task does, once it has the addresses of its data.
struct pattern_task {
  int number = 0;
  int batch = 0;
  double seconds = 0;
  int count = 0;
  int sources[pattern::width]{};
  const stamp* inputs[pattern::width]{};
  stamp* output = nullptr;

  [[nodiscard]] PLACID_FUNCTION stamp stamp_of(int task) const {
    return static_cast<stamp>(batch) << 32U | static_cast<stamp>(task + 1);
  }

  /// A wrong input gives a wrong output, and so reaches the last step.
  PLACID_FUNCTION void pass_on() const {
    bool is_right = true;
    for (int k = 0; k < count; ++k) is_right &= *inputs[k] == stamp_of(sources[k]);
    *output = is_right ? stamp_of(number) : 0;
  }

  void run_on_host() const {
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    pass_on();
    while (std::chrono::steady_clock::now() < end) {
    }
  }
};

/// The same for each system, since the shortest task grows with their number.
inline int pattern_threads() {
  return std::min(static_cast<int>(std::thread::hardware_concurrency()), pattern::width);
}

struct pattern_system {
  int workers;  // how many tasks can run at once
  /// Submits them in order, and waits. It fills in the addresses.
  std::function<void(const std::vector<pattern_task>&)> run;
  std::function<stamp(int task)> output;
};

/// The length of task, found by bisection, at which a batch takes twice as long as its tasks would
/// with no runtime and no gap between them.
inline double shortest_task(const pattern& shape, const pattern_system& system) {
  std::vector<pattern_task> tasks(shape.tasks());
  for (int i = 0; i < shape.tasks(); ++i) {
    tasks[i].number = i;
    for (const int source : shape.inputs[i]) tasks[i].sources[tasks[i].count++] = source;
  }
  int turns = 0;
  for (const int width : shape.widths) turns += (width + system.workers - 1) / system.workers;
  const auto is_efficient = [&](double seconds) {
    const auto prepare = [&] {
      for (pattern_task& each : tasks) {
        ++each.batch;
        each.seconds = seconds;
      }
    };
    const auto batch = [&] { system.run(tasks); };
    const double turn = median_time(turns, batch, prepare, 5);
    for (int i = shape.tasks() - shape.widths.back(); i < shape.tasks(); ++i)
      require(system.output(i) == tasks[i].stamp_of(i), shape.name);
    return turn <= 2 * seconds;
  };
  double enough = 1e-7;
  while (!is_efficient(enough)) require((enough *= 2) < 1e-2, "it is never half efficient");
  double too_short = enough / 2;
  for (int i = 0; i < 4; ++i) {
    const double middle = std::sqrt(too_short * enough);
    (is_efficient(middle) ? enough : too_short) = middle;
  }
  return enough;
}

/// One case for each pattern, such as "gpu_fft/cudastf".
inline void add_pattern_cases(const std::string& where, const std::string& system,
                              double (*measure)(const pattern&)) {
  for (const pattern& each : patterns())
    add_case(where + '_' + each.name += '/' + system, [&each, measure] { return measure(each); });
}

}  // namespace bench
