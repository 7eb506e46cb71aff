// The patterns as host tasks, through Placid and through OpenMP.
#include "placid_patterns.hpp"

namespace bench {

namespace {

double placid_host_pattern(const pattern& shape) {
  placid::runtime rt(placid::machine::host(), {.host_threads = pattern_threads()});
  return placid_pattern(rt, shape, pattern_threads(), [](const pattern_task* task) {
    return [task](stamp_views inputs, stamp_view output) {
      with_addresses(*task, inputs, output).run_on_host();
    };
  });
}

double openmp_pattern(const pattern& shape) {
  struct alignas(64) cell {
    stamp value = 0;
  };
  std::vector<cell> outputs(shape.tasks());
  const auto run = [&](const std::vector<pattern_task>& tasks) {
#pragma omp parallel num_threads(pattern_threads())
#pragma omp single
    for (pattern_task task : tasks) {
      for (int k = 0; k < task.count; ++k) task.inputs[k] = &outputs[task.sources[k]].value;
      task.output = &outputs[task.number].value;
      // clang-format off
#pragma omp task firstprivate(task) depend(out : *task.output) \
    depend(iterator(k = 0 : task.count), in : *task.inputs[k])
      // clang-format on
      task.run_on_host();
    }
  };
  return shortest_task(shape,
                       {pattern_threads(), run, [&](int task) { return outputs[task].value; }});
}

}  // namespace

void add_host_pattern_cases() {
  add_pattern_cases("host", "placid", placid_host_pattern);
  add_pattern_cases("host", "openmp", openmp_pattern);
}

}  // namespace bench
