// The calls without a body, lowered to this rank's share.
#pragma once

#include "ranks/exchange.hpp"

namespace placid::detail::across {

/// Makes the checks whose outcome all ranks share, by lowering the whole call.
void check_built_in(const rank_context& context, const call_view& call, bool is_recorded);
void submit_built_in(const rank_context& context, const call_view& action);

/// Adds a call on an array's cells to the call hash log. `more` hashes its other arguments.
call_stamp note_call(const rank_context& context, std::string_view verb, array_handle& array,
                     const region& cells, fingerprint more = {});
/// Brings every rank these cells.
void gather(const rank_context& context, const std::shared_ptr<array_handle>& array,
            const region& cells, const data_place& place, const call_stamp& call,
            transfer_reason reason = transfer_reason::needed);

}  // namespace placid::detail::across
