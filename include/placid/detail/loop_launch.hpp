// The agreement between a kernel and the library code that launches it.
#pragma once

#include <array>
#include <cstddef>
#include <placid/box.hpp>
#include <placid/detail/region.hpp>
#include <placid/stream.hpp>
#include <span>

namespace placid::detail {

inline constexpr int loop_block_threads = 256;

/// Iterations that one thread runs in a large loop: along x at rank 1, y at rank 2, and z above.
constexpr int loop_unroll(int rank) {
  return rank == 1 ? 2 : 4;
}

/// A kernel's first argument. Its axes x, y, z, w are the loop's dimensions from fastest to
/// slowest.
struct loop_tile {
  index_t lo[max_rank];
  index_t hi[max_rank];
  index_t x_origin;   // at or below lo[0], so that warps start on whole memory lines
  int steps;          // iterations for each thread: 1, or loop_unroll
  unsigned z_blocks;  // rank 4: blockIdx.z counts z, then w
  bool reversed;      // x is the loop's first dimension, not its last
};

/// The first argument of the kernel for a small loop, of rank 3 at most.
struct small_tile {
  int x_origin;
  int lo[3];
  int hi[3];
};

/// What that kernel needs of a row-major view, beside its address.
template <int N>
struct small_layout {
  int origin;
  int strides[N > 1 ? N - 1 : 1];
};

/// The first argument of a kernel that reduces, with the same axes.
struct reduction_tile {
  index_t lo[max_rank];
  index_t hi[max_rank];
  index_t step[max_rank];           // from one of a thread's iterations to its next
  unsigned small_extent[max_rank];  // the extent, or else more than there are threads
  index_t rounds;                   // iterations that every thread runs
  unsigned in_last_round;           // threads that run one more
  bool reversed;
};

struct kernel_entry {
  void* handle = nullptr;        // a CUkernel
  bool may_start_early = false;  // it waits for the kernel before it by itself
};

struct loop_kernel {
  enum class form : std::uint8_t { plain, unrolled, small };

  kernel_entry entry;
  int rank;
  form type;
  bool reversed;
  /// The kernel's arguments. The library points the first at its tile.
  std::span<void*> arguments;
  std::span<const std::size_t> sizes;  // of those that the kernel takes, in static memory
  std::size_t body_index;              // among the arguments
  std::size_t captures_at;             // within the body
};

/// The sizes of a kernel's arguments, where its views are followed by their addresses.
template <class Tile, class Body, class... Views>
inline constexpr std::size_t argument_sizes[] = {sizeof(Tile), sizeof(Body), sizeof(Views)...,
                                                 sizeof(typename Views::element_type*)...};

/// The same for a small loop, where what most bodies use comes first.
template <class Body, class... Views>
inline constexpr std::size_t small_argument_sizes[] = {
    sizeof(small_tile), sizeof(typename Views::element_type*)...,
    sizeof(small_layout<Views::rank>)..., sizeof(Body), sizeof(Views)...};

/// The caller's own kernel.
struct described_kernel {
  void* handle;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  std::size_t shared_bytes;
  void** arguments;
  std::span<const std::size_t> sizes;
};

/// The kernel of a loop with lists.
struct list_kernel {
  kernel_entry entry;
  index_t blocks;
  /// The library puts this in the device's memory, and points the first argument at its address.
  std::span<const std::byte> table;
  void** arguments;
  std::span<const std::size_t> sizes;
};

/// Throws usage_error unless it is a runtime's stream on a real GPU.
void require_real_stream(stream order);
/// Throws usage_error or device_error.
void launch_described(stream order, const described_kernel& kernel);

/// Whether a GPU has a thread to spare for each iteration, and the indices fit a small_tile.
bool is_small_loop(const region& range);

/// Covers `range` with as few launches as the grid limits allow. Throws device_error.
void launch_loop(stream order, const loop_kernel& kernel, const region& range);

/// One launch, with a block for each share. Throws device_error.
void launch_reduction(stream order, const loop_kernel& kernel, const region& range, index_t shares);

/// One launch. Throws out_of_memory or device_error.
void launch_list_loop(stream order, const list_kernel& kernel);

/// Throws device_error if `code`, the result of looking a kernel up, is not zero.
void check_kernel_lookup(int code, const char* explanation);

}  // namespace placid::detail
