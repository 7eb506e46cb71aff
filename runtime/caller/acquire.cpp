// The caller's use of cells is a signal that reads or writes them, and then a guard.
#include "caller/acquire.hpp"

#include "base/text.hpp"
#include "call/call_kinds.hpp"
#include "caller/caller_streams.hpp"
#include "caller/hand_back.hpp"
#include "caller/waits.hpp"
#include "execute/bodies/index_checks.hpp"
#include "plan/views.hpp"
#include "submit/flow_control.hpp"
#include "submit/steps.hpp"

namespace placid::detail {

namespace {

std::string subject_of(const request& wanted) {
  return concat("acquire of ", name_cells(*wanted.array, wanted.cells), " at ",
                wanted.place.name());
}

index_record& make_record(guard_state& held) {
  const array_state& array = *held.array->state;
  held.name = array.name.text();
  held.record = std::make_unique<index_record>(record_for(held.cells, array.shape.rank));
  held.record->guarded = held.name.c_str();
  return *held.record;
}

const step& prepare_for_caller(session& locked, const access_data& access, access_mode mode,
                               const guard_state* own) {
  step* task = nullptr;
  plan_now(locked, [&](planner& plans) {
    // Checked as the caller asked, though this step may be only its reading half.
    task = &locked->calls.lower_acquire(access, own);
    task->requests.front().mode = mode;
    try {
      return plans.data().prepare(*task);
    } catch (const error&) {
      rethrow_about(subject_of(task->requests.front()), std::current_exception());
    }
  });
  return *task;
}

void await_cells(session& locked, const step& task, waiter& signal, const stream_bridge& to) {
  engine& core = locked.core;
  const request wanted = task.requests.front();
  locked.open_planner().signal_use({&signal, to.bridge}, wanted);
  locked->calls.builder.checks.commit();
  // A plain write has made its cells count as written, so the caller must get to write them.
  const std::shared_ptr<const failure> spoiled_by = hand_over(locked, to, signal, wanted.reads());
  if (locked->trace && (spoiled_by || core.failures().faulted())) locked->trace->save();
  core.failures().throw_if_faulted();
  if (!spoiled_by) return;
  spoiled_by->raise(concat(subject_of(wanted), " found it spoiled: ", spoiled_by->message));
}

void acquire_step(session& locked, const access_data& access, access_mode mode, guard_state& held) {
  const step& task = prepare_for_caller(locked, access, mode, &held);
  const request& wanted = task.requests.front();
  if (held.array == nullptr) {
    held.array = access.array;
    held.cells = wanted.cells;
    held.writes = access.mode != access_mode::read;
    locked->add_guard(held);
  }
  locked->calls.builder.budgets.set_guarded(held, wanted.copy);
  waiter signal;
  await_cells(locked, task, signal, held.way);
}

/// If so, the scalar's transfer must not join a cached step, where it would wait for that task.
bool is_read_by_host_task(const engine& core, const array_handle* scalar) {
  if (scalar == nullptr || scalar->owner.get() != &core || core.machine.device_count() == 0)
    return false;
  const cell* only = scalar->state->cells_before_cycle().uniform();
  return only != nullptr && std::ranges::any_of(only->replicas, [](const replica& each) {
           return each.is_read_by_host_task(true);
         });
}

/// Pending tasks do not conflict with the guard, so this need not wait for them.
void take_back_from_stream(session& locked, guard_state& held) noexcept {
  engine& core = locked.core;
  driver& gpu = *core.machine.gpu_driver();
  // A default stream is that of the current context, which may have changed since the acquire.
  const context_scope scope = core.machine.enter(held.way.order.device);
  // Another thread's own default stream is out of reach, but the legacy one waits for it.
  if (held.way.order.is_per_thread() && held.thread != std::this_thread::get_id())
    held.way.order.given = nullptr;
  if (locked->is_closed) return void(gpu.synchronize(held.way.order.handle(gpu)));
  std::exception_ptr problem;
  try {
    const stream_bridge from =
        bridge_to(locked, find_stream(core.machine, held.way.order.given), "a guard's release");
    from.bridge->follow(from.order);
    held.way = from;
  } catch (const error&) {
    problem = std::current_exception();
  }
  array_state& array = *held.array->state;
  locked->plans->signal_use({.bridge = held.way.bridge},
                            use_of(array, *held.copy, held.cells,
                                   held.writes ? access_mode::read_write : access_mode::read));
  if (problem)
    core.failures().record(locked->plans->graph().last_serial(), "a guard of " + array.name.text(),
                           problem);
}

/// Returns whether the array's memory is now to be handed back.
bool release(engine& core, guard_state& held) {
  session locked(core);
  if (held.is_granted && held.way.bridge != nullptr) take_back_from_stream(locked, held);
  held.access.reset();
  locked->remove_guard(held);
  locked->calls.builder.budgets.set_guarded(held, nullptr);
  return held.array->memory && held.array->memory->is_overdue && held.array->guards.empty();
}

}  // namespace

void read_value(engine& core, const access_data& scalar, std::span<std::byte> value) {
  require_not_recording(core, "get()", scalar.array.get());
  core.require_may_wait("acquire() or get()");
  session locked(core, session::within_step);
  // The transfer to the host is quickest as the last part of the step before it.
  if (locked->steps.matcher.has_begun()) {
    const access_data at_host = placed_at(scalar, data_place::host());
    if (!is_read_by_host_task(core, scalar.array.get()))
      hold_call(locked, built_in_call(call_kind::prefetch, at_host).view());
  }
  locked.stop_holding();
  const step& task = prepare_for_caller(locked, scalar, access_mode::read, nullptr);
  waiter signal;
  signal.want(task.requests.front().copy->memory.base, value);
  await_cells(locked, task, signal, {});
}

guard_pointer acquire(engine& core, const access_data& access, std::byte* packed_view,
                      const stream* order) {
  require_not_recording(core, "acquire()", access.array.get());
  core.require_may_wait("acquire() or get()");
  const caller_stream found =
      order != nullptr ? find_stream(core.machine, *order) : caller_stream{};
  guard_pointer held(new guard_state);  // outlives the session, because releasing it takes the lock
  session locked(core);
  held->way = bridge_to(locked, found, "acquire()");
  // A plain write has taken the cells over as soon as it is planned.
  held->yields = is_reading(access.mode);
  do {
    // Reading comes first, so that finding one spoiled cell does not spoil the rest.
    if (access.mode == access_mode::read_write) {
      acquire_step(locked, access, access_mode::read, *held);
      if (held->overtaken) continue;
    }
    acquire_step(locked, access, access.mode, *held);
  } while (std::exchange(held->overtaken, false));
  held->yields = false;

  const array_shape& shape = held->array->state->shape;
  std::byte* const view_end = write_view(
      packed_view, shape.rank,
      held->copy != nullptr ? held->copy->memory : shape.dense(shape.bounds), held->cells);
  const bool is_checked = core.machine.simulation().checks_indices(core.observed.check);
  if (order == nullptr)
    attach_record(view_end, &make_record(*held), is_checked ? checker::host_code : checker::nobody);
  if (held->copy == nullptr) return held;
  held->is_granted = true;
  if (core.machine.simulation().checks_accesses() && held->way.bridge == nullptr) {
    const footprint bytes = footprint_of(held->copy->memory, held->cells, held->writes);
    held->access.emplace(core.machine.gpu_driver(), std::span(&bytes, 1));
  }
  return held;
}

void guard_releaser::operator()(guard_state* held) const noexcept {
  if (held->array && held->array->owner->is_inherited()) return;
  if (held->array && release(*held->array->owner, *held)) end_use(*held->array);
  delete held;
}

}  // namespace placid::detail
