// The kernels that copy or fill strided memory.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "driver/driver.hpp"

namespace placid::detail::cuda {

/// There are kernels for words of 1, 2, 4, 8 and 16 bytes, that copy or fill, with seven formats of
/// their table of shapes.
inline constexpr std::size_t strided_kernel_count = 70;
inline constexpr unsigned strided_threads = 256;

/// The text of one of them, which is called placid_kernel. If it `may_start_early`, it needs
/// compute capability 9.
std::string strided_kernel_ptx(std::size_t kernel, bool may_start_early);

struct strided_grid {
  std::size_t kernel = 0;
  unsigned blocks = 0;
};

/// For at most max_joined_shapes shapes, whose table is the kernel's argument.
struct strided_launch : strided_grid {
  /// A fill, or a copy if `pattern` is empty, in the widest words that alignment allows.
  strided_launch(shape_list shapes, std::span<const std::byte> pattern);

  /// Only what the kernel reads is set.
  alignas(16) std::array<std::byte, 4096> arguments;
};

/// For more than max_joined_shapes copies. The kernel's argument is the address of `table`.
strided_grid write_copy_table(shape_list shapes, std::vector<std::byte>& table);

}  // namespace placid::detail::cuda
