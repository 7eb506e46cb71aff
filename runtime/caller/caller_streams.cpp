// A caller's stream meets the graph through a signal on a lane of the runtime's own.
#include "caller/caller_streams.hpp"

#include "base/text.hpp"
#include "caller/waits.hpp"
#include "submit/flow_control.hpp"

namespace placid::detail {

namespace {

void end_scope(engine& core, stream_scope& open) {
  session locked(core);
  scope_exit forget([&] {
    if (locked->plans) locked->plans->graph().close_scope(open);
  });
  planner& plans = catch_up(locked);
  forget.dismiss();
  plans.graph().close_scope(open);
  waiter signal;
  plans.signal_after_all({&signal, open.way.bridge}, open.members);
  hand_over(locked, open.way, signal, false);
}

}  // namespace

stream_bridge bridge_to(session& locked, const caller_stream& order, const char* call) {
  engine& core = locked.core;
  locked.require_open();
  if (order.is_capturing) {
    throw usage_error(concat(call, " was given a stream that is being captured; only run_on() can ",
                             "add to a capture"));
  }
  if (!order.device.is_device()) return {};
  core.runner.devices().open(order.device);
  return {order, &core.runner.devices().bridge(order)};
}

std::shared_ptr<const failure> hand_over(session& locked, const stream_bridge& to, waiter& signal,
                                         bool may_interrupt) {
  std::shared_ptr<const failure> spoiled_by = locked.await(signal, false, may_interrupt);
  if (to.bridge != nullptr && !locked->is_closed) to.bridge->lead(to.order);
  return spoiled_by;
}

void follow_producer(engine& core, array_handle& array, stream producer) {
  require_not_recording(core, "after()", &array);
  const caller_stream order = find_stream(core.machine, producer);
  session locked(core);
  make_room(locked);
  locked->calls.check_change("order", &array);
  if (!array.was_adopted) {
    throw usage_error(concat("after() is for the caller's memory, but ", array.state->name.text(),
                             " was not adopted"));
  }
  const stream_bridge from = bridge_to(locked, order, "after()");
  if (array.state->adopted == nullptr) return;
  if (from.bridge != nullptr) from.bridge->follow(order);
  array.written.add(array.bounds());
  in_order(locked, [state = array.state, bridge = from.bridge](planner& plans) {
    plans.signal_use({.bridge = bridge}, use_of_adopted(*state, access_mode::overwrite));
  });
}

void fence(engine& core, stream order) {
  require_not_recording(core, "fence()");
  core.require_may_wait("fence()");
  const caller_stream found = find_stream(core.machine, order);
  session locked(core);
  const stream_bridge to = bridge_to(locked, found, "fence()");
  waiter signal;
  catch_up(locked).signal_after({&signal, to.bridge}, &task_graph::order_after_everything);
  hand_over(locked, to, signal, false);
  core.failures().throw_if_faulted();
}

void run_between(engine& core, const caller_stream& order, const std::function<void()>& tasks) {
  stream_scope open;
  {
    session locked(core);
    make_room(locked);
    open.way = bridge_to(locked, order, "run_on()");
    if (open.way.bridge != nullptr) open.way.bridge->follow(order);
    locked->plans->signal_after_all({.bridge = open.way.bridge}, {});
    locked->plans->graph().open_scope(open);
  }
  try {
    tasks();
  } catch (...) {
    end_scope(core, open);  // what was submitted still runs
    throw;
  }
  end_scope(core, open);
  core.failures().throw_if_faulted();
}

bool wait_for_stream(engine& core, stream last, const char* call) {
  const caller_stream found = find_stream(core.machine, last);
  session locked(core);
  const stream_bridge from = bridge_to(locked, found, call);
  if (from.bridge == nullptr) return false;
  from.bridge->follow(found);
  planner& plans = *locked->plans;
  plans.signal_after_all({.bridge = from.bridge}, {});
  const op_ref arrival = plans.graph().last_planned();
  waiter signal;
  plans.signal_after_all({&signal}, {&arrival, 1});
  locked.await(signal, false);
  core.failures().throw_if_faulted();  // the signal may then have come early
  return true;
}

}  // namespace placid::detail
