// A task's way: backlog, admission, preparation, plan, start. And the calls that wait.
#include "submit/engine.hpp"

#include <placid/error.hpp>

#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "execute/body_scope.hpp"
#include "observe/journal.hpp"
#include "places/stream_internals.hpp"
#include "submit/chooser.hpp"
#include "submit/group_admission.hpp"

namespace placid::detail {

void engine::session::leave() {
  operation* ready = nullptr;
  if (owner_.planner_) {
    ready = owner_.planner_->graph().take_ready();
    if (!owner_.may_wait()) owner_.last_nested_ = owner_.planner_->graph().last_serial();
  }
  held_.unlock();
  if (ready == nullptr) return;
  const playing* rounds = playing::of(owner_);
  rounds != nullptr && rounds->held != nullptr ? rounds->held->push_back(ready)
                                               : owner_.executor_.start(ready);
}

std::shared_ptr<const failure> engine::session::await(waiter& signal, bool helps,
                                                      bool may_interrupt) {
  const std::function<void()>& meanwhile = owner_.while_waiting_;
  std::shared_ptr<const failure> spoiled_by;
  try {
    outside([&] {
      spoiled_by = owner_.executor_.await(signal, helps && !meanwhile,
                                          may_interrupt && meanwhile ? &meanwhile : nullptr);
    });
  } catch (...) {
    // A runtime that has closed has delivered every signal.
    if (owner_.closed_ || !signal.withdraw()) outside([&] { signal.block(); });
    throw;
  }
  owner_.chooser_->note_wait();
  return spoiled_by;
}

bool engine::may_wait() const {
  const playing* rounds = playing::of(*this);
  return body_scope::forbidding_wait_for(executor_) == nullptr &&
         (rounds == nullptr || rounds->held == nullptr);
}

serial_number engine::running_operation() const {
  const body_scope* scope = body_scope::current();
  return scope != nullptr && scope->op().owner == &executor_ ? scope->op().serial : 0;
}

void engine::require_may_wait(const char* call) const {
  if (const operation* running = body_scope::forbidding_wait_for(executor_)) {
    throw usage_error(concat(describe(*running), " called ", call, ", but a task may not wait"));
  }
}

planner& engine::open_planner() {
  if (closed_ || !planner_) throw usage_error("the runtime has been destroyed");
  return *planner_;
}

/// A body that submits goes over the limit instead: it could be what the backlog is waiting for.
void engine::make_room_in_backlog(session& locked) {
  if (open_planner().graph().take_congestion()) wait_for_frees(locked, {});
  for (bool waited = false; open_planner().graph().backlog() >= backlog_ && may_wait();
       waited = true) {
    task_graph& graph = open_planner().graph();
    if (timeline_) timeline_->drain_to(backlog_ - backlog_ / 16 - 1);
    graph.reclaim();
    // Room for one task would mean another search for each.
    if (graph.backlog() < backlog_ - (waited ? 0 : backlog_ / 16)) return;
    locked.outside([this] {
      executor_.make_progress(!while_waiting_);
      if (while_waiting_ && playing::of(*this) == nullptr) while_waiting_();
    });
  }
}

void engine::pause(session& locked, double length) {
  timeline_ ? timeline_->pass(length) : locked.outside([&] { executor_.sleep(length); });
}

double engine::elapsed() {
  const session locked(*this);
  return seconds();
}

/// Every skipped task leaves an entry in the log, which is needed only while something names it.
void engine::forget_old_failures() {
  std::unordered_set<serial_number> named;
  std::size_t cells = 0;
  open_planner().graph().list_needed_outcomes(named);
  if (journal_) journal_->list_needed_outcomes(named);
  for (array_handle* array : arrays_) {
    if (array->state->is_empty) continue;
    array->state->cells.inspect(array->state->shape.bounds, [&](const cell& each, const region&) {
      ++cells;
      named.insert(each.lost_by);
      for (const replica& held : each.replicas) {
        if (held.valid) named.insert(held.writer.serial);
      }
    });
  }
  executor_.failures().keep_only(named);
  failures_worth_sweeping_ = executor_.failures().spoiled_count() + named.size() + cells + 256;
}

void engine::begin_submission(session& locked) {
  if (!window_.empty()) make_room_in_window(locked);
  make_room_in_backlog(locked);
  if (executor_.failures().spoiled_count() > failures_worth_sweeping_) {
    // The window may hold arrays that no handle names any more.
    if (may_wait()) empty_window(locked);
    if (window_.empty()) forget_old_failures();
  }
  if (const playing* rounds = playing::of(*this)) {
    planner_->graph().set_round(rounds->round);
    planner_->graph().set_planning(rounds->mode, rounds->capture);
  }
}

/// Returns false if the task must go to the window.
template <class Plan>
bool engine::plan_at_once(admitted_task& task, Plan plan) {
  if (!window_.empty()) return false;
  try {
    planner_->prepare(task);
  } catch (const not_yet&) {
    return false;
  } catch (const device_error&) {
    planner_->plan_failure(task, std::current_exception());
    return true;
  } catch (const out_of_memory&) {
    return false;
  }
  plan();
  return true;
}

void engine::hold_group(admitted_group& group, void* body) {
  if (planner_->graph().mode() != planning::as_usual)
    throw not_yet();  // which the capturer refuses
  chooser_->note_held(group, body);
  window_.hold(*planner_, group, body);
  note_held();
}

void engine::hold_step(step only, void* body) {
  admitted_group group;
  group.parts.push_back(std::move(only));
  hold_group(group, body);
}

void engine::submit_automatic(const task_call& call, bool is_group) {
  const task_call chosen = placed(call, chooser_->choose(call, is_group));
  is_group ? submit_parts(chosen) : submit(chosen);
  chooser_->count(chosen.place);
}

bool engine::is_indirect(const access_data& deciding) const {
  return deciding.place.is_device_auto() || recorder::of(*this) != nullptr;
}

void engine::submit_indirectly(const kept_action& action) {
  if (script* into = recorder::of(*this)) return keep(*into, action);
  const exec_place chosen = chooser_->choose(action);
  submit(placed(action, chosen));
  chooser_->count(chosen);
}

void engine::submit(const task_call& call) {
  if (call.is_group()) return submit_parts(call);
  if (script* into = recorder::of(*this)) return keep(*into, call, false);
  if (call.is_automatic) return submit_automatic(call, false);
  session locked(*this);
  begin_submission(locked);
  admitted_task& task = admission_.admit_task(call);
  if (!plan_at_once(task, [&] { planner_->plan_task(task, call); }))
    hold_step({.task = task, .forms = call.forms, .arguments = call.arguments}, call.body);
  admission_.commit();
}

void engine::submit_group(admitted_group& group) {
  if (window_.empty()) {
    try {
      return planner_->plan_group(group);
    } catch (const not_yet&) {  // NOLINT(bugprone-empty-catch): it is held
    }
  }
  scope_exit undo([&] { planner_->release_temporaries(group); });
  hold_group(group, nullptr);
  undo.dismiss();
}

void engine::submit_parts(const task_call& call) {
  if (script* into = recorder::of(*this)) return keep(*into, call, true);
  if (call.is_automatic) return submit_automatic(call, true);
  session locked(*this);
  begin_submission(locked);
  admitted_group group;
  group_admission(admission_, splitter_, call, group).admit();
  submit_group(group);
  admission_.commit();
}

void engine::submit_built_in(admitted_task& task, step::action kind, const void* source) {
  if (!plan_at_once(task, [&] { planner_->plan_built_in(task, kind, source); }))
    hold_step({.task = task, .source = source, .kind = kind}, nullptr);
  admission_.commit();
}

void engine::submit_fill(const access_data& to, std::span<const std::byte> element) {
  if (is_indirect(to))
    return submit_indirectly({kept_action::kind::fill, {to}, {element.begin(), element.end()}});
  session locked(*this);
  begin_submission(locked);
  submit_built_in(admission_.admit_fill(to), step::action::fill, element.data());
}

void engine::submit_copy(const access_data& from, const access_data& to) {
  if (is_indirect(to.place.is_affine() ? from : to))
    return submit_indirectly({kept_action::kind::copy, {from, to}});
  session locked(*this);
  begin_submission(locked);
  submit_built_in(admission_.admit_copy(from, to), step::action::copy, nullptr);
}

void engine::submit_failure(std::string_view name, std::span<const access_data> writes,
                            const std::exception_ptr& cause) {
  const session locked(*this);
  admitted_task task;
  std::vector<std::shared_ptr<array_state>> kept;
  for (const access_data& each : writes) {
    array_state* array = kept.emplace_back(each.array->state).get();
    task.requests.emplace_back(array, access_mode::overwrite, each.cells, task.processor,
                               task.processor);
    if (!is_empty(each.cells)) each.array->written.add(each.cells);
  }
  in_order([task, kept, cause, text = std::string(name)](planner& plans) mutable {
    task.name = text;
    plans.plan_failure(task, cause);
  });
}

void engine::record_failure(planner& plans, const std::string& subject,
                            const std::exception_ptr& cause) {
  plans.plan_signal({}, nullptr);  // to give the failure a number
  executor_.failures().record(plans.graph().last_serial(), subject, cause);
}

void engine::note_failure(const std::string& subject, const std::exception_ptr& cause) {
  const session locked(*this);
  if (!closed_) record_failure(*planner_, subject, cause);
}

/// That includes what those tasks submit, but not what other threads submit meanwhile.
void engine::wait_for_everything(session& locked, bool may_interrupt) {
  for (bool is_over = false; !is_over;) {
    const std::uint64_t nested_holds = nested_holds_;
    plan_window(locked, window_.end(), true);
    waiter signal;
    open_planner().graph().reclaim();
    open_planner().plan_signal_after_everything(&signal);
    const serial_number covered = open_planner().graph().last_serial();
    locked.await(signal, true, may_interrupt);
    is_over = !forget_dropped() && last_nested_ <= covered && nested_holds_ == nested_holds;
  }
}

void engine::wait(bool hands_back) {
  require_not_recording("wait()", nullptr);
  require_may_wait("wait()");
  {
    session locked(*this);
    hands_back ? wait_and_hand_back(locked) : wait_for_everything(locked, true);
    open_planner().reclaim_memory();
    open_planner().review_ceilings();
    if (journal_ && executor_.failures().has_news()) journal_->save();
  }
  executor_.failures().throw_if_faulted();
  executor_.failures().report_next();
}

void engine::finish_tasks(bool may_interrupt) {
  session locked(*this);
  wait_for_everything(locked, may_interrupt);
}

statistics engine::snapshot() {
  session locked(*this);
  if (!chooser::is_asking()) plan_window(locked, window_.end(), false);
  return counters();
}

void engine::note_messages(const array_handle& array, copy_reason reason, std::size_t bytes) {
  const session locked(*this);
  if (journal_) journal_->note_messages(*array.state, reason, bytes);
}

statistics engine::counters() {
  std::vector<place_counters> places = open_planner().counters();
  chooser_->report(places);
  return {{planner_->tasks() + window_.tasks() + unplanned_tasks_, executor_.graphs().tasks(),
           timeline_ ? timeline_->unstated() : 0},
          machine_.place_count(),
          std::move(places),
          journal_ ? journal_->profile() : nullptr};
}

stream engine::data_stream(const data_place& place) {
  const place_id resolved =
      place.is_composite() ? machine_.members_of(place).front() : machine_.resolve(place);
  if (machine_.device_count() == 0) return {};
  const place_id device = resolved.is_device() ? resolved : place_id::device(0);
  const session locked(*this);
  executor_.devices().open(device);
  lane& order = executor_.devices().lanes(device).first_of(
      resolved.is_device() ? lane_class::upload : lane_class::download);
  return stream_internals::make(order.handle(), &order);
}

}  // namespace placid::detail
