// Makes MPI as fussy about simulated memory as a real one is about a GPU's, and lets its calls
// fail.
#pragma once

#include <atomic>
#include <functional>
#include <string_view>

#include "places/topology.hpp"

namespace placid::testing {

/// While it lives, a test fails if MPI is given mapped pages of this machine, or any device memory
/// other than that of the calling thread's GPU when `takes_device_memory`.
class strict_mpi : detail::immovable {
public:
  strict_mpi(const machine& simulated, bool takes_device_memory);
  ~strict_mpi();

  void check(const void* buffer) const;
  [[nodiscard]] int device_buffers() const { return device_buffers_; }

private:
  detail::topology machine_;
  bool takes_device_memory_;
  mutable std::atomic<int> device_buffers_ = 0;
};

/// While it lives, each MPI call that Placid makes once MPI has started first calls `answer` with
/// its name, on any thread. It fails with the code that it gets, unless that is MPI_SUCCESS.
/// MPI_Abort asks too. No runtime or communicator may live as it is made or destroyed.
class watched_mpi : detail::immovable {
public:
  explicit watched_mpi(std::function<int(std::string_view call)> answer);
  ~watched_mpi();
};

/// If not 0, what MPI says that its largest tag is.
extern int most_tag;

}  // namespace placid::testing
