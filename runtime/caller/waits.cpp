// A wait is a signal that is planned after everything else.
#include "caller/waits.hpp"

#include "base/text.hpp"
#include "call/recorder.hpp"
#include "caller/array_lifetimes.hpp"
#include "caller/hand_back.hpp"
#include "submit/flow_control.hpp"

namespace placid::detail {

void require_not_recording(engine& core, const char* call, const array_handle* array) {
  const call_list* open = recorder::of(core);
  if (open == nullptr) return;
  session locked(core);
  const bool is_ours = array != nullptr && array->owner.get() == &core;
  throw usage_error(concat(
      call, is_ours ? " of " + array->state->name.text() : "",
      open->capture_of ? " cannot be part of run_on() while its stream is being captured"
                       : " cannot be part of a recording, whose tasks have not run; call it before "
                         "record() or after replay()"));
}

void wait_for_everything(session& locked, bool may_interrupt) {
  for (bool is_over = false; !is_over;) {
    const std::uint64_t nested_pending = locked->nested_pending;
    planner& plans = catch_up(locked);
    waiter signal;
    plans.graph().reclaim();
    plans.signal_after({&signal}, &task_graph::order_after_everything);
    const serial_number covered = plans.graph().last_serial();
    locked.await(signal, true, may_interrupt);
    is_over = !forget_dropped(locked) && locked->last_nested <= covered &&
              locked->nested_pending == nested_pending;
  }
}

void wait(engine& core, bool hands_back) {
  require_not_recording(core, "wait()");
  core.require_may_wait("wait()");
  {
    session locked(core);
    hands_back ? wait_and_hand_back(locked) : wait_for_everything(locked, true);
    memory_accounts& accounts = locked.open_planner().store().accounts;
    accounts.reclaim();
    for (place_memory& each : accounts) each.review_ceiling();
    if (locked->trace && core.failures().has_news()) locked->trace->save();
  }
  core.failures().throw_if_faulted();
  core.failures().report_next();
}

void wait_for_users(engine& core, const access_data& cells, bool may_interrupt) {
  session locked(core);
  planner& plans = catch_up(locked);
  std::vector<op_ref> users;
  array_state& array = *cells.array->state;
  const region& bounds = array.shape.bounds;
  const region named = cells.whole ? bounds : intersection(cells.cells, bounds);
  if (is_empty(named)) return;
  array.cells().inspect(named, [&](const cell& each) {
    for (const replica& held : each.replicas) held.append_unfinished_users(users);
  });
  waiter signal;
  plans.signal_after_all({&signal}, users);
  locked.await(signal, false, may_interrupt);
}

void finish_tasks(engine& core, bool may_interrupt) {
  session locked(core);
  wait_for_everything(locked, may_interrupt);
}

}  // namespace placid::detail
