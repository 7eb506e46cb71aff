// Decides which threads run a loop on the host, from the time that its body last took.
#pragma once

#include "execute/host/host_pool.hpp"
#include "execute/operation.hpp"

namespace placid::detail {

/// For a loop on the host, from the last run of its body. 0 if there has been none.
inline float expected_nanoseconds(const operation& loop) {
  return loop.forms->iteration_cost->load(std::memory_order_relaxed) *
         static_cast<float>(loop.iterations);
}

/// Runs all of its iterations: on this thread if the loop is known to be short, and otherwise in
/// stretches that the pool's free threads share. It passes on what the body throws.
void run_host_loop(operation& loop, host_pool& pool);

}  // namespace placid::detail
