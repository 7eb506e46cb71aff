// Kernels that the library carries as PTX text.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "driver/cuda/abi.hpp"

namespace placid::detail::cuda {

/// They belong to no context: the driver loads them into each on first use.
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
    for (std::size_t i = 0; i < kernels_.size() && code == result::success; ++i) {
      code = cu_.library_kernel(&kernels_[i], library, names_[i].c_str());
    }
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

}  // namespace placid::detail::cuda
