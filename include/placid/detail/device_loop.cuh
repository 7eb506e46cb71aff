// The kernels that run loops. Only nvcc reads this file, and it supplies the CUDA declarations.
#pragma once

#include <cstddef>
#include <placid/detail/arguments.hpp>
#include <placid/detail/loop_launch.hpp>
#include <placid/detail/loop_layout.hpp>
#include <tuple>
#include <utility>

namespace placid::detail {

/// Finds the calling thread's first iteration. False if it has none.
template <int N>
__device__ __forceinline__ bool locate_thread(const loop_tile& tile, int steps,
                                              index_t (&at)[max_rank]) {
  at[0] = tile.x_origin + index_t{blockIdx.x} * (blockDim.x * (N == 1 ? steps : 1)) + threadIdx.x;
  if constexpr (N > 1) {
    at[1] = tile.lo[1] + (blockIdx.y * blockDim.y + threadIdx.y) * (N == 2 ? steps : 1);
    if (at[0] < tile.lo[0] || at[0] >= tile.hi[0] || at[1] >= tile.hi[1]) return false;
  }
  if constexpr (N > 2) {
    const unsigned z_block = N == 4 ? blockIdx.z % tile.z_blocks : blockIdx.z;
    at[2] = tile.lo[2] + (z_block * blockDim.z + threadIdx.z) * steps;
    if constexpr (N == 4) at[3] = tile.lo[3] + blockIdx.z / tile.z_blocks;
  }
  return true;
}

/// Runs the calling thread's iterations.
template <int N, loop_layout Layout, class Body, std::size_t... D, class... Views>
__device__ __forceinline__ void run_thread(const loop_tile& tile, Body& body,
                                           std::index_sequence<D...> /*dimensions*/,
                                           Views... views) {
  constexpr int axis = N < 3 ? N - 1 : 2;  // along which this thread steps
  constexpr int unroll = loop_unroll(N);
  const bool reversed =
      Layout == loop_layout::mixed ? tile.reversed : Layout == loop_layout::columns;
  const int steps = Layout == loop_layout::mixed ? 1 : tile.steps;
  index_t at[max_rank] = {};
  if (!locate_thread<N>(tile, steps, at)) return;

  constexpr index_t pace = N == 1 ? loop_block_threads : 1;
  const auto iterate = [&] {
    body((reversed ? at[D] : at[N - 1 - D])..., views...);
    at[axis] += pace;
  };
  if (steps > 1 && at[axis] >= tile.lo[axis] && at[axis] + (unroll - 1) * pace < tile.hi[axis]) {
#pragma unroll
    for (int step = 0; step < unroll; ++step) iterate();
  } else {
#pragma unroll 1
    for (int step = 0; step < steps && at[axis] < tile.hi[axis]; ++step) {
      if (N == 1 && at[0] < tile.lo[0]) {
        at[0] += pace;
      } else {
        iterate();
      }
    }
  }
}

/// The blocks that fill a multiprocessor, on the GPUs where that leaves 32 registers for a thread.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000 || __CUDA_ARCH__ == 1030
inline constexpr int full_occupancy = 2048 / loop_block_threads;
#else
inline constexpr int full_occupancy = 0;
#endif

/// For distinct arrays of one layout. Their addresses come again as restricted pointers, so that
/// the loads of one iteration may pass the stores of the one before.
template <int N, loop_layout Layout, bool Squeezed, class Body, class... Views>
__global__ void __launch_bounds__(loop_block_threads, Squeezed ? full_occupancy : 0)
    tuned_loop(loop_tile tile, Body body, Views... views,
               typename Views::element_type* __restrict__... data) {
  run_thread<N, Layout>(tile, body, std::make_index_sequence<N>{},
                        view_tuning::tuned<Layout>(views, data)...);
}

template <int N, class Body, class... Views>
__global__ void __launch_bounds__(loop_block_threads)
    general_loop(loop_tile tile, Body body, Views... views) {
  run_thread<N, loop_layout::mixed>(tile, body, std::make_index_sequence<N>{}, views...);
}

template <class Kernel>
void* look_up_kernel(Kernel* entry) {
  cudaKernel_t handle = nullptr;
  const cudaError_t code = cudaGetKernel(&handle, reinterpret_cast<const void*>(entry));
  check_kernel_lookup(code, cudaGetErrorString(code));
  return handle;
}

template <class Kernel>
bool spills(Kernel* entry) {
  cudaFuncAttributes found{};
  return cudaFuncGetAttributes(&found, reinterpret_cast<const void*>(entry)) != cudaSuccess ||
         found.localSizeBytes > 0;
}

template <int N, class Body, class... Views>
struct device_loop {
  /// Left alone, the compiler often gives a 3-D stencil a few registers too many for full
  /// occupancy, which costs it 5%. Taking them away is free, unless the kernel then spills.
  template <loop_layout Layout>
  static auto* best_tuned_loop() {
    auto* const squeezed = &tuned_loop<N, Layout, N == 3, Body, Views...>;
    return N == 3 && spills(squeezed) ? &tuned_loop<N, Layout, false, Body, Views...> : squeezed;
  }

  template <loop_layout Layout>
  static void* tuned_handle() {
    static void* const handle = look_up_kernel(best_tuned_loop<Layout>());
    return handle;
  }

  static void* general_handle() {
    static void* const handle = look_up_kernel(&general_loop<N, Body, Views...>);
    return handle;
  }

  static void launch(stored_loop<N, Body>& loop, stream order, Views&... views) {
    // A view begins with its address, so each serves as its own restricted pointer too.
    void* arguments[] = {nullptr, &loop.body, &views..., &views...};
    const std::span<const std::size_t> sizes = argument_sizes<loop_tile, Body, Views...>;
    loop_kernel kernel{nullptr, N, true, false, arguments, sizes};
    const loop_layout layout = loop.aliased ? loop_layout::mixed : layout_of(views...);
    if (layout == loop_layout::rows) kernel.handle = tuned_handle<loop_layout::rows>();
    if constexpr (N > 1) {
      if (layout == loop_layout::columns) {
        kernel = {tuned_handle<loop_layout::columns>(), N, true, true, arguments, sizes};
      }
    }
    if (kernel.handle == nullptr) {
      kernel = {general_handle(),
                N,
                false,
                first_index_is_fastest(views...),
                arguments,
                sizes.first(2 + sizeof...(Views))};
    }
    launch_loop(order, kernel, to_region(loop.range));
  }

  static void run(void* stored, const std::byte* packed, stream order) {
    auto views = unpack_views<Views...>(packed);
    auto& loop = *static_cast<stored_loop<N, Body>*>(stored);
    std::apply([&](Views&... each) { launch(loop, order, each...); }, views);
  }
};

}  // namespace placid::detail
