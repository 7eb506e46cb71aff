// Writes calls down, and plays them again.
#pragma once

#include <functional>

#include "call/recorder.hpp"
#include "engine/session.hpp"

namespace placid::detail {

std::shared_ptr<const call_list> record(engine& core, const std::function<void()>& tasks,
                                        std::optional<stream_handle> capture_of = {});
/// Adds a call to a recording, after the checks that do not depend on when it runs.
void record_call(call_list& into, const call_view& call);
/// Runs the rounds, or else adds them to the recording that is open. Returns those that ran.
index_t play(engine& core, const repeated_calls& loop);

}  // namespace placid::detail
