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
      observed_(with_environment(options.observe)),
      executor_(machine_, options,
                environment_switch("PLACID_REPLAY", true) && options.automatic_replay,
                journal::needs_times(observed_)),
      admission_(*this, machine_),
      planner_(std::in_place, machine_, executor_, options.allocators),
      chooser_(std::make_unique<chooser>(*this, options)),
      capturer_(std::make_unique<capturer>(*this)) {
  if (observed_.check) planner_->check_tasks();
  if (journal::is_needed(observed_)) {
    journal_ = std::make_unique<journal>(observed_, machine_, executor_, *planner_);
    planner_->set_observer(journal_.get());
    admission_.note_sections();
  }
  if (!machine_.stated_clock()) return;
  timeline_.emplace(machine_, executor_, options.host_threads);
  planner_->graph().set_observer(task_graph::observing::timeline, &*timeline_);
}

engine::~engine() {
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
  array = std::make_shared<array_handle>(shared_from_this(), shape, label(name));
  arrays_.insert(array.get());
  array->was_adopted = description.adopted;
  array->keeper = description.keeper;
  if (first) {
    instance& copy = array->state->add_copy(std::move(*first));
    replica& given = array->state->cells.uniform()->in(&copy);
    given.valid = true;
    if (const bracket* open = closed_ ? nullptr : planner_->graph().own_bracket())
      given.writer = open->entry;
    if (description.adopted) array->state->adopted = &copy;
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

void engine::give_back(planner& plans, array_state& array, waiter* listener, lane* bridge,
                       bool is_guarded) {
  if (array.adopted != nullptr) {
    try {
      plans.plan_write_back(array, listener, bridge);
    } catch (const error&) {
      rethrow_about("the write-back of " + array.name.text(), std::current_exception());
    }
  } else if (listener != nullptr) {
    listener->signal(nullptr);
  }
  if (!is_guarded) plans.release_copies(array);
}

/// For callers that cannot throw, or wait to hear: the next wait() throws.
void engine::give_back_in_order(array_handle& array, waiter* listener, lane* bridge) {
  array.detached = true;
  in_order([this, state = array.state, listener, bridge,
            is_guarded = !array.holds.empty()](planner& plans) {
    try {
      give_back(plans, *state, listener, bridge, is_guarded);
    } catch (const error&) {
      plans.plan_signal_after_everything(listener,
                                         bridge);  // the caller's memory must at least be unused
      executor_.failures().record(plans.graph().last_serial(), "dropping an adopted array",
                                  std::current_exception());
      if (!is_guarded) plans.release_copies(*state);
    }
  });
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
    return give_back_in_order(array, nullptr);
  }
  const crossing to = way_back(array, order != nullptr ? &named : nullptr);
  waiter signal;
  plan_now(locked, [&](planner& plans) {
    if (!is_attached()) return signal.signal(nullptr);  // by another thread, meanwhile
    give_back(plans, *array.state, &signal, to.bridge, false);
    array.detached = true;
    ++epoch_;
  });
  const std::shared_ptr<const failure> spoiled_by = hand_over(locked, to, signal, false);
  executor_.failures().throw_if_faulted();
  if (spoiled_by) {
    spoiled_by->raise(
        concat(name, " is detached, but part of it is spoiled: ", spoiled_by->message));
  }
}

void engine::drop(array_handle& array) noexcept {
  if (array.spread && array.was_adopted) ranks_->drop(array);
  session locked(*this);
  arrays_.erase(&array);
  waiter signal;
  const bool waits = !closed_ && array.was_adopted && !array.detached && may_wait();
  const crossing to = waits ? way_back(array, nullptr) : crossing{};
  if (!closed_) give_back_in_order(array, waits ? &signal : nullptr, to.bridge);
  const bool may_be_in_use = !closed_ && !(waits && to.bridge == nullptr);
  if (may_be_in_use && array.keeper) keep_until_unused(std::move(array.keeper));
  array.state.reset();  // its label is shared, so it must go under the lock
  if (!waits) return;
  plan_window(locked, window_.end(), true);
  try {
    hand_over(locked, to, signal, false);
  } catch (const error& problem) {
    executor_.failures().set_fault(problem.what());
  }
}

void engine::close() noexcept {
  // A body that owns the runtime cannot wait for itself.
  if (!may_wait()) return std::thread([self = shared_from_this()] { self->close(); }).detach();
  if (ranks_) ranks_->close();
  capturer_->release();
  session locked(*this);
  if (std::exchange(is_closing_, true)) return;
  wait_for_everything(locked);
  for (array_handle* array : arrays_) give_back_in_order(*array, nullptr);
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
}

array_handle::~array_handle() {
  owner->drop(*this);
}

void hold_releaser::operator()(hold* held) const noexcept {
  if (held->array) held->array->owner->release(*held);
  delete held;
}

}  // namespace placid::detail
