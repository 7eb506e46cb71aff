// Host memory that every device can reach, for the runtime's own use.
#pragma once

#include <cstddef>
#include <optional>

#include "base/text.hpp"
#include "memory/page_range.hpp"

namespace placid::detail {

/// Pinned even where the host's own copies cannot be, because the driver has no host pages. There
/// it is a plain pinned allocation, which is made and destroyed in a device's context.
class pinned_buffer : immovable {
public:
  pinned_buffer(const topology& machine, std::size_t bytes) : driver_(*machine.gpu_driver()) {
    if (machine.kind_of(place_id::host()) == memory_kind::pinned) {
      pages_.emplace(machine, place_id::host(), bytes);
      pages_->back_all();
      data_ = pages_->base();
    } else {
      driver_.check(driver_.allocate(memory_kind::pinned, bytes, nullptr, &data_),
                    concat("pin ", size_text(bytes), " of host memory"));
    }
  }
  ~pinned_buffer() {
    if (!pages_) (void)driver_.deallocate(memory_kind::pinned, data_, nullptr);
  }

  [[nodiscard]] std::byte* data() const { return data_; }

private:
  driver& driver_;
  std::optional<page_range> pages_;
  std::byte* data_ = nullptr;
};

}  // namespace placid::detail
