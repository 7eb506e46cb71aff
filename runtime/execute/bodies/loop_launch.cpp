// Chooses the grid and blocks of a loop's kernel.
#include <algorithm>
#include <bit>
#include <numeric>
#include <placid/detail/loop_launch.hpp>
#include <placid/error.hpp>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "execute/bodies/launching.hpp"
#include "geometry/region.hpp"

namespace placid::detail {

namespace {

/// Below this, a GPU has threads to spare, and each iteration gets its own.
constexpr index_t unrolled_iterations = index_t{1} << 21;
constexpr index_t spread_iterations = index_t{1} << 15;
constexpr index_t most_blocks = 65535;  // along y and z

/// The least power of two that covers `length`, or else `limit`.
unsigned threads_for(index_t length, index_t limit) {
  return static_cast<unsigned>(std::bit_ceil(static_cast<std::uint64_t>(std::min(length, limit))));
}

/// Blocks 64 wide and 4 high share a stencil's neighbours in cache. What a short axis cannot use
/// goes to the others.
std::array<unsigned, 3> choose_block(const region& axes, int rank, int steps) {
  if (rank == 1)
    return {steps > 1 ? loop_block_threads : threads_for(extent(axes, 0), loop_block_threads), 1,
            1};
  // A small loop ends sooner if it is spread over more multiprocessors.
  const bool is_small = volume(axes) < spread_iterations;
  const index_t threads = is_small ? loop_block_threads / 2 : loop_block_threads;
  const unsigned x = threads_for(extent(axes, 0), is_small ? warp_threads : 64);
  const unsigned y = threads_for(divide_up(extent(axes, 1), rank == 2 ? steps : 1), threads / x);
  const unsigned z =
      threads_for(divide_up(extent(axes, 2), steps), std::min<index_t>(threads / x / y, 64));
  return {threads_for(extent(axes, 0), threads / y / z), y, z};
}

/// Calls launch(part) for parts of `axes` that are at most `limits` long.
template <class Launch>
void for_each_part(region axes, const indices& limits, int axis, Launch& launch) {
  if (axis < 0) return launch(axes);
  const index_t end = axes.hi[axis];
  for (; axes.lo[axis] < end; axes.lo[axis] = axes.hi[axis]) {
    axes.hi[axis] = axes.lo[axis] + std::min(limits[axis], end - axes.lo[axis]);
    for_each_part(axes, limits, axis - 1, launch);
  }
}

region axes_of(const loop_kernel& kernel, const region& range) {
  region axes;
  for (int axis = 0; axis < kernel.rank; ++axis) {
    const int d = kernel.reversed ? axis : kernel.rank - 1 - axis;
    axes.lo[axis] = range.lo[d];
    axes.hi[axis] = range.hi[d];
  }
  return axes;
}

/// The kernel's first argument has been set.
void launch_blocks(stream order, const loop_kernel& kernel, const std::array<unsigned, 3>& grid,
                   const std::array<unsigned, 3>& block) {
  const std::span<const std::size_t> before_body = kernel.sizes.first(kernel.body_index);
  launch_or_add_to_spec(order,
                        {kernel.entry.handle, grid, block, kernel.arguments.data(), kernel.sizes, 0,
                         kernel.entry.may_start_early,
                         std::reduce(before_body.begin(), before_body.end(), kernel.captures_at)},
                        "launch a loop");
}

}  // namespace

bool is_small_loop(const region& range) {
  constexpr index_t farthest = index_t{1} << 30;
  return volume(range) < unrolled_iterations &&
         contains({{-farthest, -farthest, -farthest, 0}, {farthest, farthest, farthest, 1}}, range);
}

void launch_loop(stream order, const loop_kernel& kernel, const region& range) {
  const region axes = axes_of(kernel, range);
  const int stepping = std::min(kernel.rank - 1, 2);
  const int unroll = loop_unroll(kernel.rank);
  const bool unrolls = kernel.type == loop_kernel::form::unrolled &&
                       volume(axes) >= unrolled_iterations && extent(axes, stepping) >= unroll;
  const int steps = unrolls ? unroll : 1;
  const std::array<unsigned, 3> threads = choose_block(axes, kernel.rank, steps);
  indices covered{threads[0], threads[1], threads[2], 1};  // by one block
  covered[stepping] *= steps;

  const index_t z_blocks = std::min(divide_up(extent(axes, 2), covered[2]), most_blocks);
  const indices limits{(most_x_blocks - 1) * covered[0], most_blocks * covered[1],
                       most_blocks * covered[2], most_blocks / z_blocks};
  const auto launch = [&](const region& part) {
    loop_tile tile{{}, {}, part.lo[0], steps, 0, kernel.reversed};
    std::ranges::copy(part.lo, tile.lo);
    std::ranges::copy(part.hi, tile.hi);
    // Starting a stencil's warps at index 1, not 0, costs it an eighth of its speed. One more block
    // in each row would cost as much.
    const index_t aligned = part.lo[0] & ~(warp_threads - 1);
    const index_t x_blocks = divide_up(extent(part, 0), covered[0]);
    if (extent(part, 0) >= 4 * warp_threads &&
        divide_up(part.hi[0] - aligned, covered[0]) <= x_blocks + x_blocks / 16)
      tile.x_origin = aligned;
    tile.z_blocks = static_cast<unsigned>(divide_up(extent(part, 2), covered[2]));
    small_tile narrowed{static_cast<int>(tile.x_origin), {}, {}};
    for (int axis = 0; axis < 3; ++axis) {
      narrowed.lo[axis] = static_cast<int>(part.lo[axis]);
      narrowed.hi[axis] = static_cast<int>(part.hi[axis]);
    }
    kernel.arguments[0] =
        kernel.type == loop_kernel::form::small ? static_cast<void*>(&narrowed) : &tile;
    const std::array grid{static_cast<unsigned>(divide_up(part.hi[0] - tile.x_origin, covered[0])),
                          static_cast<unsigned>(divide_up(extent(part, 1), covered[1])),
                          tile.z_blocks * static_cast<unsigned>(extent(part, 3))};
    launch_blocks(order, kernel, grid, threads);
  };
  for_each_part(axes, limits, kernel.rank - 1, launch);
}

void launch_reduction(stream order, const loop_kernel& kernel, const region& range,
                      index_t shares) {
  const region axes = axes_of(kernel, range);
  const index_t threads = shares * loop_block_threads;
  const index_t iterations = volume(axes);
  reduction_tile tile{{},
                      {},
                      {},
                      {},
                      iterations / threads,
                      static_cast<unsigned>(iterations % threads),
                      kernel.reversed};
  index_t rest = threads;
  for (int axis = 0; axis < kernel.rank; ++axis) {
    const index_t length = std::max<index_t>(extent(axes, axis), 1);
    tile.lo[axis] = axes.lo[axis];
    tile.hi[axis] = axes.hi[axis];
    tile.small_extent[axis] = static_cast<unsigned>(std::min(length, threads));
    tile.step[axis] = axis + 1 < kernel.rank ? rest % length : rest;
    rest /= length;
  }
  kernel.arguments[0] = &tile;
  launch_blocks(order, kernel, {static_cast<unsigned>(shares), 1, 1}, {loop_block_threads, 1, 1});
}

void check_kernel_lookup(int code, const char* explanation) {
  if (code != 0) throw device_error(concat("could not load a kernel: ", explanation));
}

}  // namespace placid::detail
