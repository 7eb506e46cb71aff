// The one way by which a call reaches the planner.
#pragma once

#include <exception>

#include "engine/session.hpp"

namespace placid::detail {

/// Gives the call a place if it needs one, lowers it, and plans it or adds it to the pending queue.
/// If it throws, nothing has changed.
void submit(engine& core, const call_view& call, const submit_context& context = from_user);
/// The same, but it calls prepare() just before it holds or lowers the call, with the lock held.
void submit(engine& core, const call_view& call, const submit_context& context,
            const std::function<void(session&)>& prepare);
/// For a lowered call whose caller has gone. Returns false if it had to go to the pending queue.
bool plan_or_queue(session& locked, work& lowered);
/// Only lowers it, at the first place that could take it. Returns where it would run.
call_places check_call(session& locked, const call_view& call, check_mode mode);
/// For a caller that puts single accesses through the checks of lowering.
inline step_builder& begin_checks(const session& locked, const char* noun, std::string_view name,
                                  check_mode mode) {
  locked.require_open();
  locked->calls.builder.begin_call(noun, name, mode);
  return locked->calls.builder;
}

/// A task that fails at once, for work that was refused too late to tell its caller. The accesses
/// write boxes, and have been checked.
void plan_failure(session& locked, std::string_view name, std::span<const access_data> writes,
                  const std::exception_ptr& cause);
/// The same in place of a call that was held. All of an array stands for a relative region.
void plan_failure(session& locked, const call_view& call, const std::exception_ptr& cause);
inline void submit_failure(engine& core, std::string_view name, std::span<const access_data> writes,
                           const std::exception_ptr& cause) {
  session locked(core);
  plan_failure(locked, name, writes, cause);
}
/// Keeps a failure that its caller cannot throw.
void note_failure(engine& core, const std::string& subject, const std::exception_ptr& cause);
[[noreturn]] void refuse_capture(const std::string& why);

/// auto_placement.cpp: the place for a call that names device_auto(). It may let go of the lock.
place_id choose_place(session& locked, const call_view& call);

}  // namespace placid::detail
