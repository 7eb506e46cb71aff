// The machine of all that needs no runtime: buffers, pointers, streams and raw memory.
#pragma once

#include "places/topology.hpp"

namespace placid::detail {

/// The machine that PLACID_MACHINE names now. It lasts as long as the process.
const topology& environment_machine();

/// Each runtime has one. While all the runtimes on a driver number their GPUs alike,
/// environment_machine() puts those GPUs first. So a buffer at device 0 is where a rank's runtime
/// has device 0.
class device_numbering : immovable {
public:
  /// The machine must outlive it.
  explicit device_numbering(const topology& machine);
  ~device_numbering();

private:
  const topology& machine_;
};

}  // namespace placid::detail
