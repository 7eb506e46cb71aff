// The kernels that run loops with reductions. Only nvcc reads this file.
#pragma once

#include <cstddef>
#include <placid/detail/device_loop.cuh>
#include <placid/detail/device_team.cuh>
#include <tuple>
#include <utility>

namespace placid::detail {

/// Combines the values of a block's threads in a fixed order, and stores the block's result. The
/// block has at most `MostThreads`.
template <int MostThreads>
struct store_block_result {
  unsigned rank;
  unsigned threads = MostThreads;

  template <class Operator, class T>
  PLACID_FUNCTION void operator()([[maybe_unused]] Operator& combine, [[maybe_unused]] T& value,
                                  [[maybe_unused]] view<T>& results) const {
#ifdef __CUDA_ARCH__
    const T all = device_team::reduce_for<MostThreads / device_team::warp>(rank == 0, rank, threads,
                                                                           value, combine);
    if (rank == 0) results.data()[blockIdx.x] = all;
#endif
  }
};

/// A thread takes every iteration whose number is its own, modulo the number of threads.
template <int N, class Body, std::size_t... D, class... Views>
__device__ __forceinline__ void reduce_thread(const reduction_tile& tile, bool reversed, Body& body,
                                              std::index_sequence<D...> /*dimensions*/,
                                              Views... views) {
  const unsigned thread = blockIdx.x * loop_block_threads + threadIdx.x;
  index_t left = tile.rounds + (thread < tile.in_last_round ? 1 : 0);
  index_t at[N];
  unsigned rest = thread;
  for (int axis = 0; axis < N - 1; ++axis) {
    at[axis] = tile.lo[axis] + rest % tile.small_extent[axis];
    rest /= tile.small_extent[axis];
  }
  at[N - 1] = tile.lo[N - 1] + rest;
#pragma unroll 4
  for (; left > 0; --left) {
    body((reversed ? at[D] : at[N - 1 - D])..., views...);
    bool carry = false;
    for (int axis = 0; axis < N; ++axis) {
      at[axis] += tile.step[axis] + (carry ? 1 : 0);
      carry = axis < N - 1 && at[axis] >= tile.hi[axis];
      if (carry) at[axis] -= tile.hi[axis] - tile.lo[axis];
    }
  }
  body.finish(store_block_result<loop_block_threads>{threadIdx.x}, views...);
}

/// As tuned_loop, for row-major arrays.
template <int N, class Body, class... Views>
__global__ void __launch_bounds__(loop_block_threads)
    tuned_reduction(reduction_tile tile, Body body, Views... views,
                    typename Views::element_type* __restrict__... data) {
  await_earlier_kernel(data...);
  reduce_thread<N>(tile, false, body, std::make_index_sequence<N>{},
                   view_tuning::tuned<loop_layout::rows>(views, data)...);
}

template <int N, class Body, class... Views>
__global__ void __launch_bounds__(loop_block_threads)
    general_reduction(reduction_tile tile, Body body, Views... views) {
  await_earlier_kernel();
  reduce_thread<N>(tile, tile.reversed, body, std::make_index_sequence<N>{}, views...);
}

template <int N, class Body, class... Views>
struct device_reduction {
  static void launch(stored_loop<N, Body>& loop, stream order, Views&... views) {
    body_argument<Body> body(loop.body);
    void* arguments[] = {nullptr, body.bytes, &views..., &views...};
    loop_kernel kernel{{},
                       N,
                       loop_kernel::form::plain,
                       false,
                       arguments,
                       argument_sizes<reduction_tile, Body, Views...>,
                       1,
                       body.captures_at};
    if (!loop.aliased && layout_of(views...) == loop_layout::rows) {
      static const kernel_entry entry = look_up_waiting_kernel(&tuned_reduction<N, Body, Views...>);
      kernel.entry = entry;
    } else {
      static const kernel_entry entry =
          look_up_waiting_kernel(&general_reduction<N, Body, Views...>);
      kernel.entry = entry;
      kernel.sizes = kernel.sizes.first(2 + sizeof...(Views));
      kernel.reversed = first_index_is_fastest(views...);
    }
    launch_reduction(order, kernel, to_region(loop.range), loop.shares);
  }

  static void run(void* stored, const std::byte* packed, stream order) {
    auto views = unpack_views<Views...>(packed);
    auto& loop = *static_cast<stored_loop<N, Body>*>(stored);
    std::apply([&](Views&... each) { launch(loop, order, each...); }, views);
  }
};

}  // namespace placid::detail
