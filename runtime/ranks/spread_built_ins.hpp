// The calls without a body, lowered to this rank's share.
#pragma once

#include "ranks/rank_context.hpp"

namespace placid::detail::across {

/// Makes the checks whose outcome all ranks share, by lowering the whole call.
void check_built_in(const rank_context& context, const call_view& call, bool is_recorded);
void submit_built_in(const rank_context& context, const call_view& action);

}  // namespace placid::detail::across
