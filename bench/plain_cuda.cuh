// Streams, graphs and memory for the cases in plain CUDA.
#pragma once

#include <memory>

#include "gpu_work.cuh"

namespace bench {

class own_stream {
public:
  own_stream() { check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking)); }
  own_stream(const own_stream&) = delete;
  ~own_stream() { cudaStreamDestroy(handle_); }

  operator cudaStream_t() const { return handle_; }

  /// Times `count` calls of enqueue(), then a wait.
  template <class Enqueue>
  [[nodiscard]] double time(int count, Enqueue enqueue) const {
    return median_time(count, [&] {
      for (int i = 0; i < count; ++i) enqueue();
      check(cudaGetLastError());
      check(cudaStreamSynchronize(handle_));
    });
  }

private:
  cudaStream_t handle_ = nullptr;
};

class own_graph {
public:
  /// Of what enqueue() puts on the stream.
  template <class Enqueue>
  own_graph(cudaStream_t order, Enqueue enqueue) {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(order, cudaStreamCaptureModeRelaxed));
    enqueue();
    check(cudaStreamEndCapture(order, &graph));
    check(cudaGraphInstantiate(&handle_, graph, 0));
    check(cudaGraphDestroy(graph));
  }
  own_graph(const own_graph&) = delete;
  ~own_graph() { cudaGraphExecDestroy(handle_); }

  void launch(cudaStream_t order) const { check(cudaGraphLaunch(handle_, order)); }

private:
  cudaGraphExec_t handle_ = nullptr;
};

template <class T>
using cuda_memory = std::unique_ptr<T[], cudaError_t (*)(void*)>;

template <class T = double>
cuda_memory<T> on_device(index_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return {memory, cudaFree};
}

template <class T = double>
cuda_memory<T> pinned(index_t count) {
  T* memory = nullptr;
  check(cudaMallocHost(&memory, count * sizeof(T)));
  return {memory, cudaFreeHost};
}

template <class T>
T fetch(const T* cell) {
  T value{};
  check(cudaMemcpy(&value, cell, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

}  // namespace bench
