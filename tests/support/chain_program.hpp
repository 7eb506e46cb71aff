// Random chains of stencils on arrays that outgrow their budgets, and an interpreter for them.
#pragma once

#include <cstdint>
#include <optional>
#include <placid/core.hpp>
#include <vector>

namespace placid::testing {

/// Sets the budgets that the seed chooses for its program.
void limit_for_chain_program(runtime& rt, std::uint64_t seed, int devices);

/// Every value must be the interpreter's.
void run_chain_program(runtime& rt, std::uint64_t seed);

struct failed_chain_program {
  /// A sample of the cells at its end, in which those that are spoiled have no value.
  std::vector<std::optional<std::uint64_t>> cells;
  /// After the failure. A merge spoils all of its box, and in tiles the boxes are smaller.
  bool has_accumulated;
};

/// The same program with a body that throws. Every sound value must be the interpreter's.
failed_chain_program run_failing_chain_program(runtime& rt, std::uint64_t seed);

}  // namespace placid::testing
