// A stream that the caller made.
#pragma once

#include <cstdint>
#include <placid/stream.hpp>

#include "places/topology.hpp"

namespace placid::detail {

struct caller_stream {
  stream_handle given = nullptr;
  place_id device = place_id::host();  // stays the host on a machine without devices
  bool is_capturing = false;

  /// Whether it is cudaStreamPerThread.
  [[nodiscard]] bool is_per_thread() const { return reinterpret_cast<std::uintptr_t>(given) == 2; }
  /// In the device's context, where a null stream is the default one.
  [[nodiscard]] stream_handle handle(driver& gpu) const {
    return given != nullptr ? given : gpu.default_stream();
  }
};

/// Throws usage_error unless the stream is on one of this machine's devices.
caller_stream find_stream(const topology& machine, stream order);

}  // namespace placid::detail
