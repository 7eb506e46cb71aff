// NVTX ranges, which name operations in Nsight.
#pragma once

namespace placid::detail {

struct operation;

class profiler_range {
public:
  /// False if the library was built without the CUDA toolkit's headers.
  static bool is_built_in();
  /// Whether a profiler is attached to this process.
  static bool has_listener();

  explicit profiler_range(const operation& op);
  profiler_range(const profiler_range&) = delete;
  profiler_range& operator=(const profiler_range&) = delete;
  ~profiler_range();

private:
  bool is_open_ = false;
};

}  // namespace placid::detail
