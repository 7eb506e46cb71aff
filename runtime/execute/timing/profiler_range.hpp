// NVTX ranges, which name operations in Nsight.
#pragma once

#include "base/immovable.hpp"

namespace placid::detail {

struct operation;

class profiler_range : immovable {
public:
  /// False if the library was built without the CUDA toolkit's headers.
  static bool is_built_in();
  /// Whether a profiler is attached to this process.
  static bool has_listener();

  explicit profiler_range(const operation& op);
  ~profiler_range();

private:
  bool is_open_ = false;
};

}  // namespace placid::detail
