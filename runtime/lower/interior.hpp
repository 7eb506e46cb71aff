// Finds the iterations of a part that can run while its halo or its ghosts are still on their way.
#pragma once

#include <optional>

#include "lower/split_call.hpp"

namespace placid::detail {

/// Those iterations, if it pays to run them apart. `whole` is the step for all of the part.
std::optional<region> interior_of(split_call& split, const step& whole, std::size_t which);

}  // namespace placid::detail
