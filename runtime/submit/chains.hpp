// Holds loops whose data outgrows a device, to tile them together.
#pragma once

#include "engine/session.hpp"

namespace placid::detail {

/// For a split call that has just been lowered, while no chain is open. Returns whether it has been
/// held as the first of one, and otherwise leaves the work to be planned.
bool begin_chain(session& locked, const call_view& call, const work& lowered);

/// Adds a call to the open chain, or else ends that. Returns whether the call has been taken. If it
/// throws, nothing has changed.
bool extend_chain(session& locked, const call_view& call);

/// For the engine's timer: ends the open chain if the caller has fallen silent.
void on_chain_tick(session& locked);

}  // namespace placid::detail
