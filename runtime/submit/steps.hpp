// Holds the calls of a step that has come before, and runs them from a cached plan. Here and in
// `steady`, a step is a run of consecutive calls: see step_matcher. It is not the type `step`.
#pragma once

#include "engine/session.hpp"

namespace placid::detail {

/// Whether steps may be cached now. Whatever observes, times or evicts needs each operation
/// planned.
bool caches_steps(const session& locked);

/// Adds a call to the current step, or else ends that. Returns whether the call has been taken, and
/// otherwise leaves it to be planned. It throws only what making the body does.
bool hold_call(session& locked, const call_view& call);

/// The same for an array whose last handle has ended. If it is not taken, it must be freed.
bool hold_drop(session& locked, std::unique_ptr<array_handle>& array);

/// Drops the plans that have the array's old name in them.
void set_name(session& locked, array_handle& array, const label& name);

/// Frees the copies that are kept for arrays to come.
void release_spare_arrays(session& locked);

/// For the engine's step timer: plans what is held once the caller falls silent.
bool on_step_tick(engine& core);

}  // namespace placid::detail
