// The calls without a body, lowered to this rank's share.
#pragma once

#include "ranks/exchange.hpp"

namespace placid::detail::across {

/// Makes the checks whose outcome all ranks share, and returns the first access's cells.
region check_action(const rank_context& context, const kept_action& action, bool is_recorded);
void submit_action(const rank_context& context, const kept_action& action);

/// Enters a call on some cells of an array in the ledger. `more` is whatever else must be alike.
stamp note_call(const rank_context& context, std::string_view verb, array_handle& array,
                const region& cells, fingerprint more = {});
/// Brings every rank these cells.
void gather(const rank_context& context, const std::shared_ptr<array_handle>& array,
            const region& cells, const data_place& place, const stamp& call,
            copy_reason reason = copy_reason::needed);

}  // namespace placid::detail::across
