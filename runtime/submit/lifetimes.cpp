// The making and ending of arrays, and of the engine itself.
#include <algorithm>
#include <cstdio>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "observe/journal.hpp"
#include "places/settings.hpp"
#include "places/variables.hpp"
#include "submit/capturer.hpp"
#include "submit/chooser.hpp"
#include "submit/engine.hpp"
#include "submit/process_hooks.hpp"

namespace placid::detail {

namespace {

const runtime_options& checked(const topology& machine, const runtime_options& options) {
  refuse_misspelt_variables();
  constexpr int most_threads = 4096;
  if (options.host_threads < 0 || options.host_threads > most_threads) {
    throw usage_error(
        concat("host_threads must be from 0 to ", most_threads, ", not ", options.host_threads));
  }
  if (options.backlog == 0) throw usage_error("backlog must be at least 1");
  if (!(options.learning_seconds >= 0))
    throw usage_error(concat("learning_seconds must be 0 or more, not ", options.learning_seconds));
  for (const place_allocator& each : options.allocators) {
    const data_place& place = each.place;
    const std::string name = "the allocator for " + place.to_string();
    if (!place.is_device() && !place.is_host() && !place.is_managed())
      throw usage_error(name + " needs a device, the host or managed memory");
    (void)machine.resolve(place);
    if (!each.allocate || !each.deallocate) throw usage_error(name + " lacks a function");
    if (std::ranges::count(options.allocators, place, &place_allocator::place) > 1)
      throw usage_error(name + " is given twice");
  }
  return options;
}

}  // namespace

engine::engine(topology machine, const runtime_options& options)
    : machine_(std::move(machine)),
      backlog_(checked(machine_, options).backlog),
      before_waiting_(options.before_waiting),
      while_waiting_(options.while_waiting),
      on_unreported_(options.on_unreported),
      observed_(with_environment(options.observe)),
      executor_(machine_, options,
                environment_switch("PLACID_REPLAY", true) && options.automatic_replay,
                journal::needs_times(observed_)),
      admission_(*this, machine_, adoptions_),
      planner_(std::in_place, machine_, executor_, options.allocators, observed_.check),
      chooser_(std::make_unique<chooser>(*this, options)),
      capturer_(std::make_unique<capturer>(*this)) {
  if (journal::is_needed(observed_)) {
    journal_ = std::make_unique<journal>(observed_, machine_, executor_, *planner_);
    planner_->set_observer(journal_.get());
    admission_.note_sections();
  }
  if (machine_.stated_clock()) {
    timeline_.emplace(machine_, executor_, options.host_threads);
    planner_->graph().set_observer(task_graph::observing::timeline, &*timeline_);
  }
  list_engine(*this);
}

engine::~engine() {
  unlist_engine(*this);
  planner_.reset();
  executor_.release_devices();
}

std::shared_ptr<array_handle> engine::make_array(const array_description& description) {
  const array_shape shape = shape_of(description);
  std::optional<instance> first;
  if (shape.is_token()) {
    first.emplace(instance{place_id::host(), memory_kind::pageable, {}});
  } else if (description.adopted && !is_empty(shape.bounds)) {
    first.emplace(adopted_copy(machine_, description, shape));
  }

  std::shared_ptr<array_handle> array;  // outlives the session, because dropping it takes the lock
  const session locked(*this);
  const std::string name =
      (shape.is_token() ? "token #" : "array #") + std::to_string(++arrays_made_);
  array.reset(new array_handle(shared_from_this(), shape, label(name)),
              [](array_handle* ended) { ended->owner->drop(ended); });
  arrays_.insert(array.get());
  array->was_adopted = description.adopted;
  array->keeper = description.keeper;
  if (first) {
    instance& copy = array->state->add_copy(std::move(*first));
    replica& given = array->state->cells.uniform()->in(&copy);
    given.valid = true;
    if (description.adopted) {
      array->state->adopted = &copy;
      add_adoption(*array, description.is_const);
    }
    if (const bracket* open = closed_ ? nullptr : planner_->graph().own_bracket())
      given.writer = open->entry;
    array->written.add(shape.bounds);
  }
  return array;
}

void engine::rename(array_handle& array, std::string_view name) {
  const session locked(*this);
  array.state->name = label(in_quotes(name));
}

std::string engine::name_of(const array_handle& array) {
  const session locked(*this);
  return array.state->name.text();
}

void engine::keep_until_unused(std::shared_ptr<void> keeper) {
  // No user's object may be destroyed under the lock, so the last owner is a task's body.
  in_order([kept = std::make_shared<std::shared_ptr<void>>(std::move(keeper))](planner& plans) {
    plans.plan_letting_go(std::move(*kept));
  });
}

/// The host may free its own memory at any moment, so it always waits for that.
crossing engine::way_back(const array_handle& array, const caller_stream* named) {
  const instance* adopted = array.state->adopted;
  if (adopted == nullptr || adopted->place == place_id::host() || !may_wait()) return {};
  if (named != nullptr) return cross(*named, "detach()");
  const bracket* open = planner_->graph().own_bracket();
  return open != nullptr ? open->way : crossing{};
}

/// For callers that cannot throw, or wait to hear: the next wait() throws.
void engine::give_back_in_order(array_handle& array) {
  array.detached = true;
  in_order([this, state = array.state, is_guarded = !array.holds.empty()](planner& plans) {
    if (state->adopted != nullptr) start_write_back(plans, *state, copy_reason::write_back);
    if (!is_guarded) plans.release_copies(*state);
  });
}

/// Other adoptions of its memory must still wait for the tasks that have been planned.
void engine::end_adoption_later(array_handle& array) {
  const std::shared_ptr<adoption> memory = std::move(array.memory);
  array.notices = array_handle::notice::none;
  if (!memory) return;
  memory->array = nullptr;
  if (closed_ || !memory->is_lent) return adoptions_.remove(*memory);
  keep_until_unused({nullptr, [this, memory, keeper = std::move(array.keeper)](void* /*none*/) {
                       const session locked(*this);
                       adoptions_.remove(*memory);
                     }});
}

/// The array has been given back for good.
std::shared_ptr<const failure> engine::await_memory(session& locked, array_handle& array,
                                                    const crossing& to, waiter& signal) {
  const std::shared_ptr<adoption> memory = array.memory;
  const scope_exit done([&] { end_adoption_later(array); });
  if (memory) memory->array = nullptr;
  std::shared_ptr<const failure> spoiled_by =
      hand_over(locked, to, signal, array.keeper != nullptr);
  if (memory) adoptions_.remove(*memory);
  return spoiled_by;
}

void engine::detach(array_handle& array, const stream* order) {
  // A captured graph ends by making that memory current.
  const script* open = recorder::of(*this);
  if (open != nullptr && open->capture_of && array.was_adopted && array.state->has_home()) return;
  require_not_recording("detach()", &array);
  const caller_stream named = order != nullptr ? find_stream(machine_, *order) : caller_stream{};
  session locked(*this);
  const std::string name = array.state->name.text();
  if (!array.was_adopted) throw usage_error(concat("cannot detach ", name, ": it was not adopted"));
  const auto is_attached = [&] {
    if (closed_ || array.detached) return false;
    if (!array.holds.empty()) throw usage_error(concat("cannot detach ", name, holder_of(array)));
    return true;
  };
  if (!is_attached()) return;
  if (!may_wait()) {
    ++epoch_;
    give_back_in_order(array);
    return end_adoption_later(array);
  }
  const crossing to = way_back(array, order != nullptr ? &named : nullptr);
  waiter signal;
  plan_now(locked, [&](planner& plans) {
    if (!is_attached()) return signal.signal(nullptr);  // by another thread, meanwhile
    try {
      array.memory ? plans.plan_giving_back(*array.state, &signal, to.bridge)
                   : signal.signal(nullptr);
    } catch (const error&) {
      rethrow_about("the write-back of " + name, std::current_exception());
    }
    if (array.memory) note_way_back(*array.memory, to);
    plans.release_copies(*array.state);
    array.detached = true;
    ++epoch_;
  });
  const std::shared_ptr<const failure> spoiled_by = await_memory(locked, array, to, signal);
  executor_.failures().throw_if_faulted();
  if (spoiled_by) {
    spoiled_by->raise(
        concat(name, " is detached, but part of it is spoiled: ", spoiled_by->message));
  }
}

void engine::drop(array_handle* array) noexcept {
  if (is_inherited()) return;
  std::unique_ptr<array_handle> ended(array);  // outlives the session, and perhaps the engine too
  // The lock's holder may be waiting for a simulated device, and so for this body.
  const body_scope* scope = body_scope::current();
  if (is_locked_by_this_thread() ||
      (machine_.simulated() && running_operation() != 0 && scope->op().processor.is_device())) {
    const std::scoped_lock held(dropping_);
    dropped_.push_back(std::move(ended));
    has_dropped_ = true;
    return ticker_.wake();
  }
  // An access or a recording may have used the memory since the caller's last handle ended.
  if (array->memory && !array->is_abandoned) end_use(*array);
  const session locked(*this);
  forget(*array);
}

void engine::forget(array_handle& array) {
  arrays_.erase(&array);
  if (!closed_ && ranks_ && ranks_->has_parts_elsewhere(array)) {
    record_failure(*planner_, "handing back " + array.state->name.text(),
                   std::make_exception_ptr(usage_error(
                       "its last handle ended inside a task, where the other ranks cannot send "
                       "their parts of it")));
  }
  if (!closed_) give_back_in_order(array);
  end_adoption_later(array);
  array.state.reset();  // its label is shared, so it must go under the lock
}

bool engine::forget_dropped() {
  if (!has_dropped_.load(std::memory_order_relaxed)) return false;
  std::unique_lock held(dropping_);
  const auto taken = std::exchange(dropped_, {});
  has_dropped_ = false;
  held.unlock();
  for (const std::unique_ptr<array_handle>& each : taken) {
    forget(*each);
    if (each->keeper) keep_until_unused(std::move(each->keeper));
  }
  return true;
}

void engine::inherit() {
  inherited_self_ = weak_from_this().lock();
  lock_.inherit();
}

void engine::finish_before_exit() noexcept {
  if (is_locked_by_this_thread() || !may_wait()) return;
  session locked(*this);
  if (!is_closing_) wait_for_everything(locked);
}

void engine::for_each_unreported(const std::function<void(const error&)>& visit) {
  for (const std::exception_ptr& each : executor_.failures().take_unreported()) {
    try {
      std::rethrow_exception(each);
    } catch (const error& failure) {
      visit(failure);
    }
  }
}

void engine::close(std::vector<std::exception_ptr>* unreported) noexcept {
  if (is_inherited()) return;
  const bool is_unwinding = std::uncaught_exceptions() > 0;
  if (may_wait()) return shut_down(is_unwinding, unreported);
  // A body that owns the runtime cannot wait for itself.
  std::thread([self = shared_from_this(), is_unwinding] {
    self->shut_down(is_unwinding, nullptr);
  }).detach();
}

void engine::shut_down(bool is_unwinding, std::vector<std::exception_ptr>* unreported) {
  if (!finish_and_stop()) return;
  const std::function<void(const error&)> handler = std::exchange(on_unreported_, {});
  bool is_fatal = false;
  for_each_unreported([&](const error& failure) {
    if (unreported != nullptr) return unreported->push_back(std::current_exception());
    if (handler) return handler(failure);
    print_unreported(failure);
    is_fatal = !is_unwinding;
  });
  if (!is_fatal) return;
  (void)std::fputs(
      "Placid: each wait() throws one failure; call it until it returns, or set on_unreported.\n",
      stderr);
  (void)std::fflush(nullptr);
  std::terminate();
}

/// Returns false if another call has done that.
bool engine::finish_and_stop() {
  if (ranks_) ranks_->close();
  capturer_->release();
  session locked(*this);
  if (std::exchange(is_closing_, true)) return false;
  wait_for_everything(locked);
  for (array_handle* array : arrays_) give_back_in_order(*array);
  wait_for_everything(locked);
  if (observed_.report) (void)std::fputs(counters().report().c_str(), stderr);
  closed_ = true;
  planner_->set_observer(nullptr);
  locked.outside([this] {
    ticker_.stop();
    if (journal_) journal_->finish();
    executor_.stop();
    chooser_->drop_policy();
  });
  const auto has_copies = [](const array_handle* array) { return !array->state->copies.empty(); };
  if (std::ranges::none_of(arrays_, has_copies)) {
    planner_.reset();
    executor_.release_devices();
  }
  return true;
}

void hold_releaser::operator()(hold* held) const noexcept {
  if (held->array && held->array->owner->is_inherited()) return;
  if (held->array && held->array->owner->release(*held)) end_use(*held->array);
  delete held;
}

}  // namespace placid::detail
