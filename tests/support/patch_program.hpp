// Random steps with patches, lists of copies and of arrays, and packed accesses.
#pragma once

#include <cstdint>
#include <placid/core.hpp>

namespace placid::testing {

/// Repeats the step that the seed chooses. Every value must be an interpreter's.
void run_patch_program(runtime& rt, std::uint64_t seed);

}  // namespace placid::testing
