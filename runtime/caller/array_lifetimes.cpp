// An array's copies are freed in order, behind the work that still names it.
#include "caller/array_lifetimes.hpp"

#include "base/text.hpp"
#include "call/recorder.hpp"
#include "caller/caller_streams.hpp"
#include "caller/hand_back.hpp"
#include "caller/waits.hpp"
#include "submit/flow_control.hpp"
#include "submit/steps.hpp"

namespace placid::detail {

namespace {

/// Other adoptions of its memory must still wait for the tasks that have been planned.
void end_adoption_later(session& locked, array_handle& array) {
  const std::shared_ptr<adoption> memory = std::move(array.memory);
  array.notices = array_handle::notice::none;
  if (!memory) return;
  memory->array = nullptr;
  if (locked->is_closed || !memory->is_lent) return locked->adopted.remove(*memory);
  keep_until_unused(locked, {nullptr, [&core = locked.core, memory,
                                       keeper = std::move(array.keeper)](void* /*none*/) {
                               const session later(core);
                               later->adopted.remove(*memory);
                             }});
}

/// The array has been given back for good.
std::shared_ptr<const failure> await_memory(session& locked, array_handle& array,
                                            const stream_bridge& to, waiter& signal) {
  const std::shared_ptr<adoption> memory = array.memory;
  const scope_exit done([&] { end_adoption_later(locked, array); });
  if (memory) memory->array = nullptr;
  std::shared_ptr<const failure> spoiled_by =
      hand_over(locked, to, signal, array.keeper != nullptr);
  if (memory) locked->adopted.remove(*memory);
  return spoiled_by;
}

void end_chain_of(session& locked, const array_handle& array) {
  if (locked->chain && locked->chain->names(array.state.get()))
    end_chain(locked, chain_end::dropped_array);
}

void forget(session& locked, array_handle& array) {
  end_chain_of(locked, array);
  if (!locked->steps.held.empty()) interrupt_step(locked);
  if (array.is_in_keys) locked->steps.plans.forget(*array.state);
  remove_slot(locked->arrays, array.slot);
  if (!locked->is_closed && locked.core.entry->has_parts_elsewhere(array)) {
    locked->plans->record_failure(
        "handing back " + array.state->name.text(),
        std::make_exception_ptr(
            usage_error("its last handle ended inside a task, where the other ranks cannot send "
                        "their parts of it")));
  }
  if (!locked->is_closed) give_back_in_order(locked, array);
  end_adoption_later(locked, array);
  array.state.reset();  // its label is shared, so it must go under the lock
}

/// Its last handle has ended.
void drop(engine& core, array_handle* array) noexcept {
  if (core.is_inherited()) return;
  std::unique_ptr<array_handle> ended(array);  // outlives the session, and perhaps the engine too
  // The lock's holder may be waiting for a simulated device, and so for this body.
  const body_scope* scope = body_scope::current();
  if (core.is_locked_by_this_thread() ||
      (core.machine.simulation().runs_devices_on_host() && core.running_operation() != 0 &&
       scope->op().processor.is_device())) {
    core.dropped.add(std::move(ended));
    return core.timer.wake();
  }
  // An access or a recording may have used the memory since the caller's last handle ended.
  if (array->memory && !array->is_abandoned) end_use(*array);
  session locked(core, session::within_step);
  end_chain_of(locked, *array);
  if (!hold_drop(locked, ended)) forget(locked, *array);
}

}  // namespace

std::shared_ptr<array_handle> make_array(engine& core, const array_description& description) {
  const array_shape shape = shape_of(description);
  std::optional<instance> first;
  if (shape.is_token()) {
    first.emplace(instance{place_id::host(), memory_kind::pageable, {}});
  } else if (description.adopted && !is_empty(shape.bounds)) {
    first.emplace(adopted_copy(core.machine, description, shape));
  }

  std::shared_ptr<array_handle> array;  // outlives the session, because dropping it takes the lock
  session locked(core, session::within_step);
  if (first) locked.stop_holding();
  const std::uint64_t number = ++locked->arrays_made;
  const std::uint64_t identity = description.adopted || first
                                     ? number
                                     : locked->steps.spares.take_identity(shape).value_or(number);
  const std::string name = (shape.is_token() ? "token #" : "array #") + std::to_string(identity);
  // NOLINTNEXTLINE(modernize-make-shared): that takes no deleter
  array.reset(new array_handle(core.shared_from_this(), shape, label(name)),
              [](array_handle* ended) { drop(*ended->owner, ended); });
  array->number = number;
  array->identity = identity;
  add_to_slots(locked->arrays, array.get());
  array->was_adopted = description.adopted;
  array->keeper = description.keeper;
  if (first) {
    instance& copy = array->state->add_copy(std::move(*first));
    replica& given = array->state->cells().uniform()->in(&copy);
    given.valid = true;
    if (description.adopted) {
      array->state->adopted = &copy;
      add_adoption(locked, *array, description.is_const);
    }
    if (const stream_scope* open = locked->is_closed ? nullptr : locked->plans->graph().own_scope())
      given.writer = open->entry;
    array->written.add(shape.bounds);
  }
  return array;
}

void resize(engine& core, array_handle& array, index_t length) {
  require_not_recording(core, "resize()", &array);
  session locked(core);
  make_room(locked);
  locked->calls.check_change("resize", &array);
  if (array.was_adopted) {
    throw usage_error(
        concat("cannot resize ", array.state->name.text(), ": its memory is the caller's"));
  }
  const array_shape shape = resized(*array.state, length);
  if (shape.bounds == array.state->shape.bounds) return;
  ++locked->epoch;
  locked->steps.plans.forget(*array.state);
  array.identity = scrambled(locked->epoch);  // its calls are no longer those that were known
  const std::shared_ptr<array_state> from = array.reshape(shape, core.running_operation());
  in_order(locked, [handle = &array, alive = array.weak_from_this(), from,
                    to = array.state](planner& plans) {
    resize_copies(plans.store(), *from, *to);
    const task_graph& graph = plans.graph();
    // An array is destroyed only after a turn with the lock, so this one lasts for now.
    if (!alive.expired())
      handle->lengths.take_effect(to.get(), graph.last_serial() + 1, graph.oldest_serial());
  });
}

void detach(engine& core, array_handle& array, const stream* order) {
  // A captured graph ends by making that memory current.
  const call_list* open = recorder::of(core);
  if (open != nullptr && open->capture_of && array.was_adopted && array.state->has_home()) return;
  require_not_recording(core, "detach()", &array);
  const caller_stream named =
      order != nullptr ? find_stream(core.machine, *order) : caller_stream{};
  session locked(core);
  const std::string name = array.state->name.text();
  if (!array.was_adopted) throw usage_error(concat("cannot detach ", name, ": it was not adopted"));
  const auto is_attached = [&] {
    if (locked->is_closed || array.detached) return false;
    if (!array.guards.empty()) throw usage_error(concat("cannot detach ", name, holder_of(array)));
    return true;
  };
  if (!is_attached()) return;
  if (!core.may_wait()) {
    ++locked->epoch;
    give_back_in_order(locked, array);
    return end_adoption_later(locked, array);
  }
  const stream_bridge to = way_back(locked, array, order != nullptr ? &named : nullptr);
  waiter signal;
  plan_now(locked, [&](planner& plans) {
    if (!is_attached()) {  // another thread has detached it meanwhile
      signal.signal(nullptr);
      return deferral();
    }
    if (array.memory) {
      try {
        if (const deferral wait =
                plans.data().write_back(*array.state, transfer_reason::write_back))
          return wait;
      } catch (const error&) {
        rethrow_about("the write-back of " + name, std::current_exception());
      }
      plans.signal_use({&signal, to.bridge}, use_of_adopted(*array.state, access_mode::read_write));
      note_way_back(locked, *array.memory, to);
    } else {
      signal.signal(nullptr);
    }
    plans.store().release_all(*array.state);
    array.detached = true;
    ++locked->epoch;
    return deferral();
  });
  const std::shared_ptr<const failure> spoiled_by = await_memory(locked, array, to, signal);
  core.failures().throw_if_faulted();
  if (spoiled_by) {
    spoiled_by->raise(
        concat(name, " is detached, but part of it is spoiled: ", spoiled_by->message));
  }
}

void give_back_in_order(session& locked, array_handle& array) {
  array.detached = true;
  in_order(locked, [&state = locked.state(), ended = array.state,
                    is_guarded = !array.guards.empty()](planner& plans) {
    const deferral wait = ended->adopted != nullptr
                              ? start_write_back(state, *ended, transfer_reason::write_back).wait
                              : deferral();
    if (!wait && !is_guarded) plans.store().release_all(*ended);
    return wait;
  });
}

bool forget_dropped(session& locked) {
  const std::vector<std::unique_ptr<array_handle>> taken = locked.core.dropped.take();
  for (const std::unique_ptr<array_handle>& each : taken) {
    forget(locked, *each);
    if (each->keeper) keep_until_unused(locked, std::move(each->keeper));
  }
  return !taken.empty();
}

}  // namespace placid::detail
