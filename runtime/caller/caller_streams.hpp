// Orders the runtime's work and the caller's streams after one another.
#pragma once

#include <functional>

#include "engine/session.hpp"

namespace placid::detail {

/// Finds the lane on which the runtime meets a stream. Throws usage_error, naming the call, if the
/// stream is being captured.
stream_bridge bridge_to(session& locked, const caller_stream& order, const char* call);
/// Awaits a signal on the bridge, and orders the stream after it.
std::shared_ptr<const failure> hand_over(session& locked, const stream_bridge& to, waiter& signal,
                                         bool may_interrupt);

void follow_producer(engine& core, array_handle& array, stream producer);
void fence(engine& core, stream order);
/// runtime::run_on, for a stream that is not being captured.
void run_between(engine& core, const caller_stream& order, const std::function<void()>& tasks);
/// Blocks until a stream's work so far has run. Returns false on a machine without devices.
bool wait_for_stream(engine& core, stream last, const char* call);

}  // namespace placid::detail
