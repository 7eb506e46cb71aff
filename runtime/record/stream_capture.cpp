// Records, rehearses and captures tasks, and holds their data for the graph.
#include "record/stream_capture.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "caller/hand_back.hpp"
#include "caller/waits.hpp"
#include "record/recording.hpp"
#include "record/round_submitter.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

void check_capturable(const call_list& tasks) {
  if (tasks.uses_host) refuse_capture("one of them runs on the host");
  if (tasks.waits) refuse_capture("repeat_while() waits");
  if (tasks.chooses) refuse_capture("device_auto() may choose anew each time; name the places");
  if (tasks.discards) refuse_capture("discard() frees memory");
}

bool is_held_for_graph(const array_handle& array, bool only_if_written) {
  return std::ranges::any_of(array.guards.values(), [&](const guard_state* each) {
    return each->is_for_graph && (each->writes || !only_if_written);
  });
}

}  // namespace

std::vector<stream_capture::array_before> stream_capture::hold_arrays(session& locked,
                                                                      captured& made) {
  std::vector<array_before> arrays;
  for (array_handle* array : made.tasks->arrays) {
    array_state& state = *array->state;
    const bool writes = made.tasks->written.contains(array);
    array_before& before =
        arrays.emplace_back(array_before{array, array->writes_within(state.shape)});
    if (state.is_empty) continue;
    before.is_shared = !state.has_home() && is_held_for_graph(*array, !writes);
    const auto note_valid = [&](const cell& each, const region& part) {
      for (const replica& held : each.replicas) {
        if (held.valid) before.valid.emplace_back(part, held.copy);
      }
      if (each.filling || each.scattered)
        before.others.emplace_back(
            part, cell{.replicas = {}, .filling = each.filling, .scattered = each.scattered});
    };
    if (before.is_shared) state.cells().inspect(state.shape.bounds, note_valid);
    guard_state& held = made.holds.emplace_back();
    held.array = without_owning(array);  // the recording keeps it alive
    held.cells = state.shape.bounds;
    held.writes = writes;
    held.is_for_graph = true;
    locked->add_guard(held);
  }
  return arrays;
}

void stream_capture::pin_copies(session& locked, captured& made) {
  std::list<guard_state> pins;
  for (const guard_state& whole : made.holds) {
    for (const std::unique_ptr<instance>& copy : whole.array->state->copies) {
      pins.emplace_back().array = whole.array;
      locked->calls.builder.budgets.set_guarded(pins.back(), copy.get());
    }
  }
  made.holds.splice(made.holds.end(), pins);
}

void stream_capture::let_go(session& locked, captured& made) {
  for (guard_state& each : made.holds) {
    if (each.is_for_graph) locked->remove_guard(each);
    locked->calls.builder.budgets.set_guarded(each, nullptr);
  }
}

/// A rehearsal has changed no value, only which copies are valid.
void stream_capture::take_back(session& locked, std::vector<array_before>& arrays) const {
  for (array_before& before : arrays) {
    array_state& state = *before.array->state;
    before.array->written = std::move(before.written);
    for (const std::unique_ptr<instance>& copy : state.copies) {
      if (copy->captured_in == number_) copy->captured_in = 0;
    }
    if (!before.is_shared) continue;
    state.cells().inspect(state.shape.bounds, [](cell& each) {
      for (replica& held : each.replicas) held.valid = false;
      each.scattered = {};
    });
    for (const auto& valid : before.valid) {
      state.cells().update(valid.first, [&](cell& each) { each.in(valid.second).valid = true; });
    }
    for (const auto& other : before.others) {
      state.cells().update(other.first, [&](cell& each) {
        each.filling = other.second.filling;
        each.scattered = other.second.scattered;
      });
    }
  }
  ++locked->epoch;
}

/// An earlier graph cannot be told to refresh a copy that only this one reads.
void stream_capture::check_sharing(const std::vector<array_before>& arrays) {
  for (const array_before& each : arrays) {
    const array_state& state = *each.array->state;
    const auto is_used = [](const auto& copy) { return copy->captured_in != 0; };
    if (!each.is_shared || std::ranges::count_if(state.copies, is_used) <= 1) continue;
    refuse_capture(concat("they share ", state.name.text(), " with tasks captured earlier, and it ",
                          "needs more than one copy; put them in one run_on(), or adopt it"));
  }
}

bool stream_capture::play(const call_list& tasks, const caller_stream& origin, planning mode,
                          held_plan* held) {
  round_submitter round{{.is_replay = true, .mode = mode, .capture = number_, .held = held}};
  // Returns the layout's version.
  const auto bring_home = [&](planning how) {
    const session locked(core_, round.context);
    planner& plans = locked.open_planner();
    device_set& devices = core_.runner.devices();
    devices.open(origin.device);
    plans.graph().set_context({.is_replay = true, .mode = how, .capture = number_, .held = held});
    for (array_handle* array : tasks.arrays) {
      if (!array->state->has_home()) continue;
      if (plans.data().write_back(*array->state, transfer_reason::write_back))
        refuse_capture("they need eviction");
      plans.signal_use({.bridge = &devices.bridge(origin)},
                       use_of_adopted(*array->state, access_mode::read_write));
    }
    return plans.store().layout_version();
  };
  const std::uint64_t before = bring_home(planning::as_usual);
  {
    const scope_exit uncount([&] {
      if (mode == planning::rehearsal) session(core_)->unplanned_tasks -= round.tasks;
    });
    round.submit_rounds(tasks, 1);
  }
  return bring_home(mode) != before;
}

void stream_capture::write_graph(captured& made, const caller_stream& origin,
                                 const std::vector<array_before>& arrays) {
  failure_log& failures = core_.failures();
  finish_tasks(core_);
  held_plan held(core_.runner);
  // Whatever happens, the operations then pass through the executor as ones that have run.
  const scope_exit finish([&] {
    for (operation* each : held.operations()) each->has_run = true;
  });
  const bool has_changed = play(*made.tasks, origin, planning::capture, &held);
  const std::span<operation* const> operations = held.operations();
  {
    session locked(core_);
    if (has_changed) refuse_capture("they make or free a copy each time that they run");
    for (const operation* op : operations) {
      if (!op->processor.is_device()) refuse_capture(concat(describe(*op), " needs the host"));
      if (!failures.inherit(*op)) continue;
      const std::shared_ptr<const failure> cause = failures.find(op->serial);
      cause->raise(concat("run_on() cannot capture tasks on spoiled data: ", cause->message));
    }
    check_sharing(arrays);
    made.work.emplace(core_.machine, core_.runner, operations);
    pin_copies(locked, made);
  }
  made.work->write(origin);
  for (const operation* op : operations) {
    failures.report(op->serial);
  }
}

void stream_capture::capture(const caller_stream& origin, const std::function<void()>& tasks) {
  const relaxed_capture_scope relaxed(*core_.machine.gpu_driver());
  std::list<captured> added;  // outlives the sessions, because dropping arrays takes the lock
  captured& made = added.emplace_back(captured{record(core_, tasks, origin.given)});
  check_capturable(*made.tasks);
  hand_back_overlaps_of(core_, {made.tasks, 1});
  const std::scoped_lock turn(capturing_);
  check_round(*made.tasks, false, {.is_for_capture = true, .is_for_graph = true});
  std::vector<array_before> arrays;
  {
    session locked(core_);
    wait_for_everything(locked);
    locked->plans->store().accounts.reclaim();
    ++number_;
    arrays = hold_arrays(locked, made);
  }
  scope_exit undo([&] {
    session locked(core_);
    take_back(locked, arrays);
    let_go(locked, made);
  });
  for (int round = 0; round < most_rehearsals; ++round) {
    if (!play(*made.tasks, origin, planning::rehearsal, nullptr)) break;
  }
  write_graph(made, origin, arrays);
  undo.dismiss();
  graphs_.splice(graphs_.end(), added);
}

void stream_capture::release() {
  std::list<captured> ended;  // outlives the session
  const std::scoped_lock turn(capturing_);
  session locked(core_);
  ended = std::exchange(graphs_, {});
  for (captured& each : ended) {
    for (const guard_state& held : each.holds) {
      if (held.copy != nullptr) held.copy->captured_in = 0;
    }
    let_go(locked, each);
  }
  if (!locked->plans) return;
  for (place_memory& each : locked->plans->store().accounts) each.release_kept();
}

}  // namespace placid::detail
