// Orders the runtime's work and the caller's streams after one another.
#include <placid/error.hpp>

#include "base/text.hpp"
#include "submit/capturer.hpp"
#include "submit/engine.hpp"

namespace placid::detail {

crossing engine::cross(const caller_stream& order, const char* call) {
  open_planner();
  if (order.is_capturing) {
    throw usage_error(concat(call, " was given a stream that is being captured; only run_on() can ",
                             "add to a capture"));
  }
  if (!order.device.is_device()) return {};
  executor_.devices().open(order.device);
  return {order, &executor_.devices().bridge(order)};
}

std::shared_ptr<const failure> engine::hand_over(session& locked, const crossing& to,
                                                 waiter& signal, bool may_interrupt) const {
  std::shared_ptr<const failure> spoiled_by = locked.await(signal, false, may_interrupt);
  if (to.bridge != nullptr && !closed_) to.bridge->lead(to.order);
  return spoiled_by;
}

void engine::follow_producer(array_handle& array, stream producer) {
  require_not_recording("after()", &array);
  const caller_stream order = find_stream(machine_, producer);
  session locked(*this);
  begin_submission(locked);
  admission_.admit_change("order", &array);
  if (!array.was_adopted) {
    throw usage_error(concat("after() is for the caller's memory, but ", array.state->name.text(),
                             " was not adopted"));
  }
  const crossing from = cross(order, "after()");
  if (array.state->adopted == nullptr) return;
  if (from.bridge != nullptr) from.bridge->follow(order);
  array.written.add(array.bounds());
  in_order([state = array.state, bridge = from.bridge](planner& plans) {
    plans.plan_outside_use(*state, *state->adopted, state->shape.bounds, access_mode::overwrite,
                           nullptr, bridge);
  });
}

void engine::fence(stream order) {
  require_not_recording("fence()", nullptr);
  require_may_wait("fence()");
  const caller_stream found = find_stream(machine_, order);
  session locked(*this);
  const crossing to = cross(found, "fence()");
  plan_window(locked, window_.end(), true);
  waiter signal;
  open_planner().plan_signal_after_everything(&signal, to.bridge);
  hand_over(locked, to, signal, false);
  executor_.failures().throw_if_faulted();
}

void engine::end_bracket(bracket& open) {
  session locked(*this);
  scope_exit forget([&] {
    if (planner_) planner_->graph().close_bracket(open);
  });
  plan_window(locked, window_.end(), true);
  planner& plans = open_planner();
  forget.dismiss();
  plans.graph().close_bracket(open);
  waiter signal;
  plans.plan_signal_after(open.members, &signal, open.way.bridge);
  hand_over(locked, open.way, signal, false);
}

void engine::run_on(stream order, const std::function<void()>& tasks) {
  const caller_stream found = find_stream(machine_, order);
  if (const script* outer = recorder::of(*this);
      outer != nullptr && outer->capture_of == found.given && found.is_capturing)
    return tasks();
  require_not_recording("run_on()", nullptr);
  require_may_wait("run_on()");
  if (found.is_capturing) return capturer_->capture(found, tasks);
  bracket open;
  {
    session locked(*this);
    begin_submission(locked);
    open.way = cross(found, "run_on()");
    if (open.way.bridge != nullptr) open.way.bridge->follow(found);
    planner_->plan_signal_after({}, nullptr, open.way.bridge);
    planner_->graph().open_bracket(open);
  }
  try {
    tasks();
  } catch (...) {
    end_bracket(open);  // what was submitted still runs
    throw;
  }
  end_bracket(open);
  executor_.failures().throw_if_faulted();
}

bool engine::is_on_stream() {
  const session locked(*this);
  return open_planner().graph().own_bracket() != nullptr;
}

void engine::with_device_current(int device, const std::function<void()>& action) {
  const place_id place = machine_.resolve(data_place::device(device));
  {
    const session locked(*this);
    open_planner();
    executor_.devices().open(place);
  }
  const context_scope scope(*machine_.gpu_driver(), machine_.location_of(place));
  scope.check();
  action();
}

void engine::release_captured(stream last) {
  require_not_recording("release_captured()", nullptr);
  require_may_wait("release_captured()");
  const caller_stream found = find_stream(machine_, last);
  {
    session locked(*this);
    const crossing from = cross(found, "release_captured()");
    if (from.bridge == nullptr) return;
    from.bridge->follow(found);
    planner_->plan_signal_after({}, nullptr, from.bridge);
    const op_ref arrival = planner_->graph().last_planned();
    waiter signal;
    planner_->plan_signal_after({&arrival, 1}, &signal, nullptr);
    locked.await(signal, false);
  }
  capturer_->release();
}

}  // namespace placid::detail
