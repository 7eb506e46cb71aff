// The library's own kernels. They are PTX text, so that building it needs no CUDA compiler.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "driver/cuda/abi.hpp"
#include "driver/cuda/strided_kernels.hpp"

namespace placid::detail::cuda {

/// Loads each kernel on first use, since the driver must compile it. Kernels belong to no context:
/// the driver copies them into each.
class own_kernels {
public:
  // The strided kernels have the numbers before these.
  /// Counts a round of a loop and tests its flag. See detail::round_test.
  static constexpr std::size_t round_test = strided_kernel_count;
  /// Tells a graph's loop node whether to run another round.
  static constexpr std::size_t loop_condition = round_test + 1;

  explicit own_kernels(const entry_points& cu) : cu_(cu) {}

  result find(std::size_t which, void** kernel) {
    *kernel = kernels_[which].load(std::memory_order_acquire);
    return *kernel != nullptr ? result::success : load(which, kernel);
  }

  /// As driver::load_kernel.
  result load_text(const std::string& ptx, void** kernel) const;

  /// As driver_info::starts_kernels_early.
  bool may_start_early = false;

private:
  result load(std::size_t which, void** kernel);

  const entry_points& cu_;
  std::mutex loading_;
  std::array<std::atomic<void*>, loop_condition + 1> kernels_{};
};

}  // namespace placid::detail::cuda
