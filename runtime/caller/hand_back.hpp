// Hands adopted memory back to the caller: in wait(), and when the caller's handles end.
#pragma once

#include "call/call_list.hpp"
#include "engine/session.hpp"

namespace placid::detail {

/// Registers the memory of an array that has just been adopted.
void add_adoption(session& locked, array_handle& array, bool is_const);

/// Does nothing inside a body. While a guard holds the array, its release finishes the job.
void hand_back(engine& core, array_handle& array);
/// The same through the engine's front, when the caller's handle has ended. It cannot throw, so the
/// next wait() reports a failure.
void end_use(array_handle& array) noexcept;
/// Waits for everything, and hands back all that was lent before it began.
void wait_and_hand_back(session& locked);
/// Hands back memory that is in the way of another adoption of it. Does nothing inside a body.
void hand_back_overlap(engine& core, const adoption& memory);
/// The same, for all that overlaps the arrays of a recording.
void hand_back_overlaps_of(engine& core, const repeated_calls& loop);

// The parts of handing back that detach() uses too.

/// The stream that adopted memory goes back to, if it needs no wait on the host.
stream_bridge way_back(session& locked, const array_handle& array, const caller_stream* named);
/// The host does not wait for that stream, so tasks on another adoption of the memory must.
void note_way_back(session& locked, const adoption& memory, const stream_bridge& to);

struct write_back_result {
  deferral wait{};
  bool has_failed = false;  // which a wait will report
};

write_back_result start_write_back(engine_state& state, array_state& array, transfer_reason reason);

}  // namespace placid::detail
