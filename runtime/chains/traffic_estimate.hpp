// Whether loops that each fit would still gain from being tiled together.
#pragma once

#include "chains/loop_outline.hpp"

namespace placid::detail {

/// Tiles bring every array in once, and leave nothing resident. So they pay if the loops, run one
/// by one with the best choice of victims, would bring a whole budget's worth back after evicting
/// it.
bool tiles_save_traffic(std::span<const loop_outline> loops, const fit_check& budgets);

}  // namespace placid::detail
