// Real time, for pauses and measurements. What may run in virtual time asks a run_clock instead.
#pragma once

#include <chrono>

namespace placid::detail {

using clock = std::chrono::steady_clock;

inline double seconds_since(clock::time_point start) {
  return std::chrono::duration<double>(clock::now() - start).count();
}

}  // namespace placid::detail
