// The making, resizing and ending of arrays.
#pragma once

#include "engine/session.hpp"

namespace placid::detail {

std::shared_ptr<array_handle> make_array(engine& core, const array_description& description);
void resize(engine& core, array_handle& array, index_t length);
void detach(engine& core, array_handle& array, const stream* order);

/// Writes adopted memory back and frees the copies, for a caller that cannot throw or wait to hear.
/// If that fails, the next wait() throws.
void give_back_in_order(session& locked, array_handle& array);
/// Ends the engine's dropped_arrays. Returns whether there were any.
bool forget_dropped(session& locked);

}  // namespace placid::detail
