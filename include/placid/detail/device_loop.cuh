// The kernels that run loops. Only nvcc reads this file, and it supplies the CUDA declarations.
#pragma once

#include <cstddef>
#include <placid/detail/arguments.hpp>
#include <placid/detail/loop_launch.hpp>
#include <placid/detail/loop_layout.hpp>
#include <tuple>
#include <utility>

namespace placid::detail {

/// Lets a graph start this kernel while the one before it still runs: see CUDA's programmatic
/// dependent launch. No memory may be touched before this.
template <class... T>
__device__ __forceinline__ void await_earlier_kernel([[maybe_unused]] T*... restricted) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n griddepcontrol.launch_dependents;" ::: "memory");
  // Otherwise the compiler takes what they point to for constant, and may load it before the wait.
  ([](const void* address) { asm volatile("" ::"l"(address) : "memory"); }(restricted), ...);
#endif
}

/// Finds the calling thread's first iteration, which may be outside the tile.
template <int N>
__device__ __forceinline__ void locate_thread(const loop_tile& tile, int steps,
                                              index_t (&at)[max_rank]) {
  at[0] = tile.x_origin + index_t{blockIdx.x} * (blockDim.x * (N == 1 ? steps : 1)) + threadIdx.x;
  if constexpr (N > 1)
    at[1] = tile.lo[1] + (blockIdx.y * blockDim.y + threadIdx.y) * (N == 2 ? steps : 1);
  if constexpr (N > 2) {
    const unsigned z_block = N == 4 ? blockIdx.z % tile.z_blocks : blockIdx.z;
    at[2] = tile.lo[2] + (z_block * blockDim.z + threadIdx.z) * steps;
    if constexpr (N == 4) at[3] = tile.lo[3] + blockIdx.z / tile.z_blocks;
  }
}

/// Looks only at the first `Axes`.
template <int Axes, class Tile, class Index>
__device__ __forceinline__ bool is_outside(const Tile& tile, const Index* at) {
  bool outside = at[0] < tile.lo[0];
  for (int axis = 0; axis < Axes; ++axis) outside |= at[axis] >= tile.hi[axis];
  return outside;
}

template <int N, class Body, class Index, std::size_t... D, class... Views>
__device__ __forceinline__ void run_iteration(Body& body, bool reversed, const Index* at,
                                              std::index_sequence<D...> /*dimensions*/,
                                              Views... views) {
  const index_t indices[] = {(reversed ? at[D] : at[N - 1 - D])...};
  body(indices[D]..., views...);
}

/// Runs the calling thread's iterations of a large loop.
template <int N, loop_layout Layout, class Body, class... Views>
__device__ __forceinline__ void run_thread(const loop_tile& tile, Body& body, Views... views) {
  constexpr int axis = N < 3 ? N - 1 : 2;  // along which this thread steps
  constexpr int unroll = loop_unroll(N);
  const int steps = tile.steps;
  index_t at[max_rank] = {};
  locate_thread<N>(tile, steps, at);
  if (N > 1 && is_outside<2>(tile, at)) return;
  constexpr index_t pace = N == 1 ? loop_block_threads : 1;
  const auto iterate = [&] {
    run_iteration<N>(body, Layout == loop_layout::columns, at, std::make_index_sequence<N>{},
                     views...);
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

/// The blocks that a multiprocessor should hold, if a thread is to have so many registers. It is 0,
/// which leaves that to the compiler, if the GPU cannot hold them or `Registers` is 0.
template <int Registers>
inline constexpr int blocks_for =
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000 || __CUDA_ARCH__ == 1030
    Registers == 32 ? 8 :
#endif
    Registers == 64 ? 4
                    : 0;

/// For distinct arrays of one layout. Their addresses come again as restricted pointers, so that
/// the loads of one iteration may pass the stores of the one before.
template <int N, loop_layout Layout, int Registers, class Body, class... Views>
__global__ void __launch_bounds__(loop_block_threads, blocks_for<Registers>)
    tuned_loop(loop_tile tile, Body body, Views... views,
               typename Views::element_type* __restrict__... data) {
  run_thread<N, Layout>(tile, body, view_tuning::tuned<Layout>(views, data)...);
}

/// For a small loop over distinct row-major arrays. Its time is mostly latency, so each thread has
/// one iteration, and finds all that it needs in a line or two of 32-bit arguments.
template <int N, class Body, class... Views>
__global__ void __launch_bounds__(loop_block_threads)
    small_loop(small_tile tile, typename Views::element_type* __restrict__... data,
               small_layout<Views::rank>... layouts, Body body, Views... views) {
  const int at[] = {tile.x_origin + static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x),
                    tile.lo[1] + static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y),
                    tile.lo[2] + static_cast<int>(blockIdx.z * blockDim.z + threadIdx.z)};
  const bool is_idle = is_outside<N>(tile, at);
  await_earlier_kernel(data...);
  if (is_idle) return;
  run_iteration<N>(body, false, at, std::make_index_sequence<N>{},
                   view_tuning::widened(views, data, layouts)...);
}

template <int N, class Body, class... Views>
__global__ void __launch_bounds__(loop_block_threads)
    general_loop(loop_tile tile, Body body, Views... views) {
  index_t at[max_rank] = {};
  locate_thread<N>(tile, 1, at);
  const bool is_idle = is_outside<N - (N == 4 ? 1 : 0)>(tile, at);  // the grid covers w exactly
  await_earlier_kernel();
  if (!is_idle) run_iteration<N>(body, tile.reversed, at, std::make_index_sequence<N>{}, views...);
}

template <class Kernel>
void* look_up_kernel(Kernel* entry) {
  cudaKernel_t handle = nullptr;
  const cudaError_t code = cudaGetKernel(&handle, reinterpret_cast<const void*>(entry));
  check_kernel_lookup(code, cudaGetErrorString(code));
  return handle;
}

/// For a kernel that calls await_earlier_kernel(), which does nothing if compiled for older GPUs.
template <class Kernel>
kernel_entry look_up_waiting_kernel(Kernel* entry) {
  cudaFuncAttributes found{};
  return {look_up_kernel(entry),
          cudaFuncGetAttributes(&found, reinterpret_cast<const void*>(entry)) == cudaSuccess &&
              found.ptxVersion >= 90};
}

template <class Kernel>
bool spills(Kernel* entry, std::size_t harmless_bytes) {
  cudaFuncAttributes found{};
  return cudaFuncGetAttributes(&found, reinterpret_cast<const void*>(entry)) != cudaSuccess ||
         found.localSizeBytes > harmless_bytes;
}

/// A body as a kernel's argument. What a kernel cannot see at the end of the user's body is zero,
/// so that a graph need not be updated for it.
template <class Body>
struct body_argument {
  explicit body_argument(const Body& body) {
    const auto* first = reinterpret_cast<const std::byte*>(std::addressof(body));
    const std::span<const std::byte> seen = captures_of(body);
    captures_at = static_cast<std::size_t>(seen.data() - first);
    const std::size_t end = captures_at + seen.size();
    std::memcpy(bytes, first, sizeof bytes);
    if (end + sizeof(void*) >= sizeof bytes) std::memset(bytes + end, 0, sizeof bytes - end);
  }

  alignas(Body) std::byte bytes[sizeof(Body)];
  std::size_t captures_at;
};

template <class T, int N>
small_layout<N> small_layout_for(const view<T, N>& /*cells*/) {
  return {};
}

template <int N, class Body, class... Views>
struct device_loop {
  using form = loop_kernel::form;

  /// Left alone, the compiler often gives a 3-D stencil a few registers too many for full or half
  /// occupancy, which costs it up to 12%. Taking them away is free, unless the kernel then spills.
  template <loop_layout Layout>
  static auto* best_tuned_loop() {
    if constexpr (N == 3) {
      if (auto* full = &tuned_loop<N, Layout, 32, Body, Views...>; !spills(full, 0)) return full;
      if (auto* half = &tuned_loop<N, Layout, 64, Body, Views...>; !spills(half, 16)) return half;
    }
    return &tuned_loop<N, Layout, 0, Body, Views...>;
  }

  template <loop_layout Layout>
  static kernel_entry tuned_entry() {
    static void* const handle = look_up_kernel(best_tuned_loop<Layout>());
    return {handle};
  }

  /// With all its threads in long sparse rows, a multiprocessor's cache loses each line before it
  /// is used up. Half as many threads, with more loads in flight, are up to four times as fast.
  /// Empty for other loops.
  static kernel_entry long_rows_entry(const region& range, const Views&... views) {
    if constexpr (N == 1 && (0 + ... + int{is_index_list<Views>}) >= 2) {
      if (has_long_rows(range.hi[0] - range.lo[0], views...)) {
        static void* const handle =
            look_up_kernel(&tuned_loop<N, loop_layout::rows, 64, Body, Views...>);
        return {handle};
      }
    }
    return {};
  }

  /// Returns false if the views do not suit it.
  static bool launch_small(body_argument<Body>& body, stream order, const region& range,
                           Views&... views, small_layout<Views::rank>... layouts) {
    if (!(view_tuning::narrow(views, layouts) && ...)) return false;
    static const kernel_entry entry = look_up_waiting_kernel(&small_loop<N, Body, Views...>);
    void* arguments[] = {nullptr, &views..., &layouts..., body.bytes, &views...};
    launch_loop(order,
                {entry, N, form::small, false, arguments, small_argument_sizes<Body, Views...>,
                 1 + 2 * sizeof...(Views), body.captures_at},
                range);
    return true;
  }

  static void launch(stored_loop<N, Body>& loop, stream order, Views&... views) {
    body_argument<Body> body(loop.body);
    const region range = to_region(loop.range);
    const loop_layout layout = loop.aliased ? loop_layout::mixed : layout_of(views...);
    const kernel_entry sparse =
        layout == loop_layout::rows ? long_rows_entry(range, views...) : kernel_entry{};
    if constexpr (N <= 3) {
      if (layout == loop_layout::rows && sparse.handle == nullptr && is_small_loop(range) &&
          launch_small(body, order, range, views..., small_layout_for(views)...))
        return;
    }
    // A view begins with its address, so each serves as its own restricted pointer too.
    void* arguments[] = {nullptr, body.bytes, &views..., &views...};
    loop_kernel kernel{sparse,
                       N,
                       form::unrolled,
                       layout == loop_layout::columns,
                       arguments,
                       argument_sizes<loop_tile, Body, Views...>,
                       1,
                       body.captures_at};
    if (layout == loop_layout::rows && sparse.handle == nullptr)
      kernel.entry = tuned_entry<loop_layout::rows>();
    if constexpr (N > 1) {
      if (layout == loop_layout::columns) kernel.entry = tuned_entry<loop_layout::columns>();
    }
    if (kernel.entry.handle == nullptr) {
      static const kernel_entry general = look_up_waiting_kernel(&general_loop<N, Body, Views...>);
      kernel.entry = general;
      kernel.type = form::plain;
      kernel.reversed = first_index_is_fastest(views...);
      kernel.sizes = kernel.sizes.first(2 + sizeof...(Views));
    }
    launch_loop(order, kernel, range);
  }

  static void run(void* stored, const std::byte* packed, stream order) {
    auto views = unpack_views<Views...>(packed);
    auto& loop = *static_cast<stored_loop<N, Body>*>(stored);
    std::apply([&](Views&... each) { launch(loop, order, each...); }, views);
  }
};

}  // namespace placid::detail
