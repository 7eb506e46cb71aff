// The kernels that copy or fill strided memory.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "driver/driver.hpp"

namespace placid::detail::cuda {

/// There are kernels for words of 1, 2, 4, 8 and 16 bytes, that copy or fill, one shape or a table.
inline constexpr std::size_t strided_kernel_count = 20;
inline constexpr unsigned strided_threads = 256;

/// The text of one of them, which is called placid_kernel. If it `may_start_early`, it needs
/// compute capability 9.
std::string strided_kernel_ptx(std::size_t kernel, bool may_start_early);

/// The one argument of each kernel. That for one shape takes only as far as the first entry.
struct alignas(16) strided_arguments {
  struct entry {
    const void* to;
    const void* from;
    std::uint64_t turns;         // in all runs
    std::uint64_t turns_in_run;  // a turn takes every word of its run that is this many further on
    std::uint64_t words_in_run;
    std::array<std::array<std::uint64_t, 3>, max_rank> axes;  // as copy_shape::axis
  };

  /// The first block of each entry. From the end of the table on, it is the number of blocks.
  std::array<std::uint16_t, 32> first_blocks;
  std::array<std::byte, max_fill_pattern> pattern;
  std::uint64_t period;  // words in the pattern
  alignas(16) std::array<entry, max_joined_shapes> entries;
};

struct strided_launch {
  /// A fill, or a copy if `pattern` is empty, in the widest words that alignment allows.
  strided_launch(shape_list shapes, std::span<const std::byte> pattern);

  std::size_t kernel = 0;
  unsigned blocks = 0;
  strided_arguments arguments;  // only what the kernel reads is set
};

}  // namespace placid::detail::cuda
