// A pattern's task as a kernel.
#pragma once

#include "gpu_work.cuh"
#include "patterns.hpp"

namespace bench {

static __global__ void run_pattern_task(pattern_task task, long long cycles) {
  const long long end = clock64() + cycles;
  if (blockIdx.x == 0) task.pass_on();
  while (clock64() < end) {
  }
}

/// Each task takes all the shared memory of every multiprocessor, so only one runs at a time.
static void launch_pattern_task(cudaStream_t order, const pattern_task& task) {
  static const auto shape = [] {
    std::array<int, 3> found{};
    auto& [blocks, bytes, kilohertz] = found;
    check(cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, 0));
    check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0));
    check(
        cudaFuncSetAttribute(run_pattern_task, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    return found;
  }();
  const auto [blocks, bytes, kilohertz] = shape;
  run_pattern_task<<<blocks, 1, bytes, order>>>(task, std::llround(task.seconds * kilohertz * 1e3));
}

}  // namespace bench
