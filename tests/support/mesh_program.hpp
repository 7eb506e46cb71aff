// A random program on a random mesh, which checks its runtime against a plain interpreter.
#pragma once

#include <functional>
#include <placid/core.hpp>

namespace placid::testing {

/// Every rank of an mpi::runtime makes the same choices from the same seed.
void run_mesh_program(runtime& rt, std::uint64_t seed, bool may_fail = true);

/// Counts what moves between the *sites* of a runtime, which are its devices or its ranks.
struct traffic_meter {
  std::size_t places_per_site;
  std::function<std::size_t()> bytes_received;
};

/// The same with only the loops over all devices, each of which must move exactly the rows that are
/// stale where it runs, and the ghosts' sums. Returns how many bytes it has so checked.
std::size_t run_metered_mesh_program(runtime& rt, std::uint64_t seed, const traffic_meter& meter);

}  // namespace placid::testing
