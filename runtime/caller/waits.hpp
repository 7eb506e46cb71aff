// Waits for tasks, and reports their failures.
#pragma once

#include "engine/session.hpp"

namespace placid::detail {

/// Throws usage_error if the caller is being recorded. The array, if any, is named in the message.
void require_not_recording(engine& core, const char* call, const array_handle* array = nullptr);

/// That includes what those tasks submit, but not what other threads submit meanwhile.
void wait_for_everything(session& locked, bool may_interrupt = false);
/// The same, for a caller without the lock.
void finish_tasks(engine& core, bool may_interrupt = false);
/// Waits for this rank's tasks and transfers that use the cells, and reports nothing.
void wait_for_users(engine& core, const access_data& cells, bool may_interrupt);
/// runtime::wait.
void wait(engine& core, bool hands_back);

}  // namespace placid::detail
