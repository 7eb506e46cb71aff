// The kernels for strided copies and fills. They are PTX text, so that no CUDA compiler is needed
// to build the library.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "driver/driver.hpp"

namespace placid::detail::cuda {

/// There is a copy kernel and a fill kernel for words of 1, 2, 4, 8 and 16 bytes.
inline constexpr std::size_t strided_kernel_count = 10;

std::string strided_kernels_ptx();
std::vector<std::string> strided_kernel_names();

/// The one argument of each kernel.
struct alignas(16) strided_arguments {
  const void* to;
  const void* from;
  std::uint64_t words;   // in all
  std::uint64_t period;  // words in the pattern
  /// The words of a run, then the shape's axes.
  std::array<copy_shape::axis, max_rank + 1> axes;
  alignas(16) std::array<std::byte, max_fill_pattern> pattern;
};

struct strided_launch {
  std::size_t kernel;
  unsigned blocks;
  unsigned threads;
  strided_arguments arguments;
};

/// A fill, or a copy if `pattern` is empty, in the widest words that alignment allows.
strided_launch plan_strided_launch(const copy_shape& shape, std::span<const std::byte> pattern);

}  // namespace placid::detail::cuda
