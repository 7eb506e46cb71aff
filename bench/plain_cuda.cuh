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

template <class T>
cuda_memory<T> uploaded(const std::vector<T>& values) {
  cuda_memory<T> memory = on_device<T>(std::ssize(values));
  check(cudaMemcpy(memory.get(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return memory;
}

template <class T = double>
cuda_memory<T> pinned(index_t count) {
  T* memory = nullptr;
  check(cudaMallocHost(&memory, count * sizeof(T)));
  return {memory, cudaFreeHost};
}

/// For a cube whose side is a power of two.
inline dim3 block_for_cube(int side) {
  const int threads = side < 32 ? 128 : 256;
  const int x = std::min(side, 64);
  const int y = std::min(side, threads / x);
  return {static_cast<unsigned>(x), static_cast<unsigned>(y),
          static_cast<unsigned>(std::min(side, threads / x / y))};
}

/// Each block adds up term(i) for its share of the indices below `count`.
template <class Term>
__global__ void __launch_bounds__(256) sum_in_blocks(int count, Term term, double* sums) {
  __shared__ double of_warps[8];
  double sum = 0;
#pragma unroll 4
  for (int i = static_cast<int>(blockIdx.x * 256 + threadIdx.x); i < count;
       i += static_cast<int>(gridDim.x * 256))
    sum += term(i);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < 8; ++warp) sum += of_warps[warp];
  sums[blockIdx.x] = sum;
}

/// A repeatable sum in two kernels, the second of which writes straight to the host.
class plain_sum {
public:
  struct element {
    const double* values;
    __device__ double operator()(int i) const { return values[i]; }
  };

  template <class Term>
  void launch(cudaStream_t order, index_t count, Term term) const {
    const int blocks = static_cast<int>(std::clamp<index_t>(count / 1024, 1, most_blocks));
    sum_in_blocks<<<blocks, 256, 0, order>>>(static_cast<int>(count), term, partial_.get());
    sum_in_blocks<<<1, 256, 0, order>>>(blocks, element{partial_.get()}, total_.get());
  }

  /// Once the stream has been waited for.
  [[nodiscard]] double result() const { return total_[0]; }

private:
  static constexpr index_t most_blocks = 4096;

  cuda_memory<double> partial_ = on_device(most_blocks);
  cuda_memory<double> total_ = pinned(1);
};

template <class T>
T fetch(const T* cell) {
  T value{};
  check(cudaMemcpy(&value, cell, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

}  // namespace bench
