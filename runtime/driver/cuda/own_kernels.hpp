// The library's own kernels. They are PTX text, so that building it needs no CUDA compiler.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "driver/cuda/abi.hpp"

namespace placid::detail::cuda {

/// Loads PTX on first use. Its kernels belong to no context: the driver copies them into each.
class own_kernels {
public:
  own_kernels(const entry_points& cu, std::string (*ptx)(), std::vector<std::string> names)
      : cu_(cu), ptx_(ptx), names_(std::move(names)), kernels_(names_.size()) {}

  result find(std::size_t which, void** kernel) {
    const result code = loaded_.load(std::memory_order_acquire) ? result::success : load();
    if (code == result::success) *kernel = kernels_[which];
    return code;
  }

private:
  result load() {
    const std::scoped_lock lock(loading_);
    if (loaded_) return result::success;
    void* library = nullptr;
    result code =
        cu_.load_library(&library, ptx_().c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    for (std::size_t i = 0; i < kernels_.size() && code == result::success; ++i)
      code = cu_.library_kernel(&kernels_[i], library, names_[i].c_str());
    loaded_ = code == result::success;
    return code;
  }

  const entry_points& cu_;
  std::string (*ptx_)();
  std::vector<std::string> names_;
  std::vector<void*> kernels_;
  std::mutex loading_;
  std::atomic<bool> loaded_{false};
};

/// There is a copy kernel and a fill kernel for words of 1, 2, 4, 8 and 16 bytes.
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

/// The kernel that counts a round of a loop and tests its flag. See round_test.
std::string round_kernels_ptx();
/// The kernel that tells a graph's loop node whether to run another round.
std::string condition_ptx();

}  // namespace placid::detail::cuda
