// Brings cells to the host, or to a stream, for the caller: acquire and get.
#include <placid/error.hpp>

#include "base/text.hpp"
#include "execute/index_checks.hpp"
#include "observe/journal.hpp"
#include "plan/views.hpp"
#include "submit/engine.hpp"

namespace placid::detail {

namespace {

std::string subject_of(const request& wanted) {
  return concat("acquire of ", name_cells(*wanted.array, wanted.cells), " at ",
                wanted.place.name());
}

index_record& make_record(hold& held) {
  const array_state& array = *held.array->state;
  held.name = array.name.text();
  held.record = std::make_unique<index_record>(record_for(held.cells, array.shape.rank));
  held.record->guarded = held.name.c_str();
  return *held.record;
}

}  // namespace

const admitted_task& engine::prepare_for_caller(session& locked, const access_data& access,
                                                access_mode mode, const hold* own) {
  admitted_task* task = nullptr;
  plan_now(locked, [&](planner& plans) {
    // Checked as the caller asked, though this step may be only its reading half.
    task = &admission_.admit_acquire(access, own);
    task->requests.front().mode = mode;
    try {
      plans.prepare(*task);
    } catch (const error&) {
      rethrow_about(subject_of(task->requests.front()), std::current_exception());
    }
  });
  return *task;
}

void engine::await_cells(session& locked, const admitted_task& task, waiter& signal,
                         const crossing& to) {
  const request wanted = task.requests.front();
  open_planner().plan_signal(task, &signal, to.bridge);
  admission_.commit();
  // A plain write has made its cells count as written, so the caller must get to write them.
  const std::shared_ptr<const failure> spoiled_by = hand_over(locked, to, signal, wanted.reads());
  if (journal_ && (spoiled_by || executor_.failures().faulted())) journal_->save();
  executor_.failures().throw_if_faulted();
  if (!spoiled_by) return;
  spoiled_by->raise(concat(subject_of(wanted), " found it spoiled: ", spoiled_by->message));
}

void engine::read_value(const access_data& scalar, std::span<std::byte> value) {
  require_not_recording("get()", scalar.array.get());
  require_may_wait("acquire() or get()");
  session locked(*this);
  const admitted_task& task = prepare_for_caller(locked, scalar, access_mode::read, nullptr);
  waiter signal;
  signal.want(task.requests.front().copy->memory.base, value);
  await_cells(locked, task, signal, {});
}

void engine::acquire_step(session& locked, const access_data& access, access_mode mode,
                          hold& held) {
  const admitted_task& task = prepare_for_caller(locked, access, mode, &held);
  const request& wanted = task.requests.front();
  if (held.array == nullptr) {
    held.array = access.array;
    held.cells = wanted.cells;
    held.writes = access.mode != access_mode::read;
    held.array->holds.push_back(&held);
    ++guards_;
  }
  admission_.set_guarded(held, wanted.copy);
  waiter signal;
  await_cells(locked, task, signal, held.way);
}

/// Nothing ever waits for a guard: a task that would have to is refused.
hold_pointer engine::acquire(const access_data& access, std::byte* packed_view,
                             const stream* order) {
  require_not_recording("acquire()", access.array.get());
  require_may_wait("acquire() or get()");
  const caller_stream found = order != nullptr ? find_stream(machine_, *order) : caller_stream{};
  hold_pointer held(new hold);  // outlives the session, because releasing it takes the lock
  session locked(*this);
  held->way = cross(found, "acquire()");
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
  const bool is_checked = observed_.check || machine_.simulated();
  if (order == nullptr)
    attach_record(view_end, &make_record(*held), is_checked ? checker::host_code : checker::nobody);
  if (held->copy == nullptr) return held;
  held->is_granted = true;
  if (machine_.simulated() && held->way.bridge == nullptr) {
    const footprint bytes = footprint_of(held->copy->memory, held->cells, held->writes);
    held->access.emplace(machine_.gpu_driver(), std::span(&bytes, 1));
  }
  return held;
}

/// Tasks in the window do not conflict with the guard, so this need not wait for them.
void engine::take_back_from_stream(hold& held) noexcept {
  driver& gpu = *machine_.gpu_driver();
  // A default stream is that of the current context, which may have changed since the acquire.
  const context_scope scope(gpu, machine_.location_of(held.way.order.device));
  // Another thread's own default stream is out of reach, but the legacy one waits for it.
  if (held.way.order.is_per_thread() && held.thread != std::this_thread::get_id())
    held.way.order.given = nullptr;
  if (closed_) return void(gpu.synchronize(held.way.order.handle(gpu)));
  std::exception_ptr problem;
  try {
    const crossing from = cross(find_stream(machine_, held.way.order.given), "a guard's release");
    from.bridge->follow(from.order);
    held.way = from;
  } catch (const error&) {
    problem = std::current_exception();
  }
  array_state& array = *held.array->state;
  planner_->plan_outside_use(array, *held.copy, held.cells,
                             held.writes ? access_mode::read_write : access_mode::read, nullptr,
                             held.way.bridge);
  if (problem)
    executor_.failures().record(planner_->graph().last_serial(), "a guard of " + array.name.text(),
                                problem);
}

bool engine::release(hold& held) {
  const session locked(*this);
  if (held.is_granted && held.way.bridge != nullptr) take_back_from_stream(held);
  held.access.reset();
  std::erase(held.array->holds, &held);
  --guards_;
  admission_.set_guarded(held, nullptr);
  return held.array->memory && held.array->memory->is_overdue && held.array->holds.empty();
}

}  // namespace placid::detail
