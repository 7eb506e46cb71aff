// The kernel that runs a team loop. Only nvcc reads this file.
#pragma once

#include <placid/detail/device_reduction.cuh>
#include <placid/detail/team_loop.hpp>

namespace placid::detail {

/// A team runs one iteration, or if the loop reduces, every iteration whose number is its own,
/// modulo the number of teams, and each block leaves one result. No pointer is restricted, or a
/// load might pass a barrier.
///
/// Unless `Threads` is 0, that is the team's size and the views are row-major. The compiler can
/// then unroll a body's strided loops, and have their loads in flight together.
template <int N, int Threads, class Body, class... Given>
__global__ void team_loop(team_tile tile, Body body, Given... given) {
  extern __shared__ __align__(16) std::byte of_all_teams[];
  const index_t own = tile.first + index_t{blockIdx.x} * blockDim.y + threadIdx.y;
  await_earlier_kernel();
  if (own >= tile.teams) return;
  constexpr loop_layout layout = Threads > 0 ? loop_layout::rows : loop_layout::mixed;
  const unsigned rank = threadIdx.x;
  if constexpr (Threads > 0) __builtin_assume(rank < Threads);
  team member = team_internals::make(rank, Threads > 0 ? Threads : blockDim.x);
  const team_memory memory{of_all_teams + threadIdx.y * tile.shared_bytes};
  [&](auto... views) {
    const auto run = [&](index_t number) {
      run_numbered(body, tile.lo, tile.extents, number, std::make_index_sequence<N>{}, member,
                   views...);
    };
    if constexpr (carries_state<Body>) {
      for (index_t i = own; i < tile.iterations; i += tile.teams) {
        run(i);
        member.sync();
      }
      const unsigned size = member.size();
      body.finish(store_block_result<1024>{threadIdx.y * size + rank, blockDim.y * size}, member,
                  views...);
    } else {
      run(own);
    }
  }(shown<layout>(given, memory)...);
}

template <int N, class Body, std::size_t Parts, class... Given>
struct device_team_loop {
  template <int Threads>
  static const team_kernel& kernel() {
    static const team_kernel found = [] {
      auto* const function = &team_loop<N, Threads, Body, Given...>;
      const kernel_entry entry = look_up_waiting_kernel(function);
      cudaFuncAttributes limits{};
      const cudaError_t code =
          cudaFuncGetAttributes(&limits, reinterpret_cast<const void*>(function));
      check_kernel_lookup(code, cudaGetErrorString(code));
      return team_kernel{entry, limits.maxThreadsPerBlock, limits.sharedSizeBytes};
    }();
    return found;
  }

  /// Each size adds a kernel to compile, so only the commonest have their own.
  static const team_kernel& kernel_for(index_t threads, bool has_rows) {
    if (has_rows && threads == 32) return kernel<32>();
    if (has_rows && threads == 128) return kernel<128>();
    return has_rows && threads == 256 ? kernel<256>() : kernel<0>();
  }

  static void run(void* stored, const std::byte* packed, stream order) {
    static constexpr std::size_t sizes[] = {sizeof(team_tile), sizeof(Body), sizeof(Given)...};
    auto& loop = *static_cast<stored_loop<N, teamed<Body, Parts>>*>(stored);
    team_view_reader reader(packed, loop.body.parts);
    std::tuple<Given...> all{reader.take(std::type_identity<Given>{})...};
    body_argument<Body> body(loop.body.body);
    const auto launch = [&](Given&... given) {
      void* arguments[] = {nullptr, body.bytes, &given...};
      launch_teams(order, kernel_for(loop.body.shape.threads, reader.has_rows), arguments, sizes,
                   loop.body.shape, to_region(loop.range), carries_state<Body> ? loop.shares : 0);
    };
    std::apply(launch, all);
  }
};

}  // namespace placid::detail
