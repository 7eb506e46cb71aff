// A random program that saves and loads among its loops, checked against plain vectors.
#pragma once

#include <placid/core.hpp>
#include <string>

namespace placid::testing {

/// Every rank makes the same choices from the same seed. Its files' names start with `prefix`, and
/// it leaves them there.
void run_checkpoint_program(runtime& rt, std::uint64_t seed, const std::string& prefix,
                            bool may_fail = true);

}  // namespace placid::testing
