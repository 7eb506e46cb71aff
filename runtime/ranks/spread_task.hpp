// One task or loop, lowered to this rank's messages and parts.
#pragma once

#include "ranks/spread_call.hpp"

namespace placid::detail::across {

/// For pieces, halos and faces of blocks, its cost does not grow with the number of ranks.
void submit_task(const rank_context& context, const spread_call& call);

}  // namespace placid::detail::across
