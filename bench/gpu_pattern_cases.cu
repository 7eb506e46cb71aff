// The patterns as kernels, through Placid and in plain CUDA.
#include "pattern_kernel.cuh"
#include "placid_gpu_work.cuh"
#include "placid_patterns.hpp"
#include "plain_cuda.cuh"

namespace bench {

namespace {

double placid_gpu_pattern(const pattern& shape) {
  placid::runtime rt = one_gpu();
  return placid_pattern(rt, shape, 1, [](const pattern_task* task) {
    return [task](placid::stream order, stamp_views inputs, stamp_view output) {
      launch_pattern_task(order, with_addresses(*task, inputs, output));
    };
  });
}

/// Kernels that fill the GPU gain nothing from a second stream, and one needs no events.
double handwritten_pattern(const pattern& shape) {
  const own_stream order;
  const auto outputs = on_device<stamp>(shape.tasks());
  const auto run = [&](const std::vector<pattern_task>& tasks) {
    for (pattern_task task : tasks) {
      for (int k = 0; k < task.count; ++k) task.inputs[k] = &outputs[task.sources[k]];
      task.output = &outputs[task.number];
      launch_pattern_task(order, task);
    }
    check(cudaStreamSynchronize(order));
  };
  return shortest_task(shape, {1, run, [&](int task) { return fetch(&outputs[task]); }});
}

}  // namespace

void add_gpu_pattern_cases() {
  add_pattern_cases("gpu", "placid", placid_gpu_pattern);
  add_pattern_cases("gpu", "handwritten", handwritten_pattern);
}

}  // namespace bench
