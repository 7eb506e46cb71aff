// Records, rehearses and captures tasks, and holds their data for the graph.
#include "submit/capturer.hpp"

#include <algorithm>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "submit/player.hpp"

namespace placid::detail {

namespace {

/// A copy that has grown to hold a halo settles in the second.
constexpr int most_rehearsals = 4;

[[noreturn]] void refuse_capture(const std::string& why) {
  throw usage_error("run_on() cannot add these tasks to the stream's capture: " + why);
}

void check_capturable(const script& tasks) {
  if (tasks.uses_host) refuse_capture("one of them runs on the host");
  if (tasks.waits) refuse_capture("repeat_while() waits");
  if (tasks.chooses) refuse_capture("device_auto() may choose anew each time; name the places");
  if (tasks.discards) refuse_capture("discard() frees memory");
}

bool is_held_for_graph(const array_handle& array, bool only_if_written) {
  return std::ranges::any_of(array.holds, [&](const hold* each) {
    return each->is_for_graph && (each->writes || !only_if_written);
  });
}

}  // namespace

std::vector<capturer::array_before> capturer::hold_arrays(captured& made) {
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
    };
    if (before.is_shared) state.cells.inspect(state.shape.bounds, note_valid);
    hold& held = made.holds.emplace_back();
    held.array = {std::shared_ptr<void>(), array};  // the script keeps it alive
    held.cells = state.shape.bounds;
    held.writes = writes;
    held.is_for_graph = true;
    array->holds.push_back(&held);
    ++core_.guards_;
  }
  return arrays;
}

void capturer::pin_copies(captured& made) {
  std::list<hold> pins;
  for (const hold& whole : made.holds) {
    for (const std::unique_ptr<instance>& copy : whole.array->state->copies) {
      pins.emplace_back().array = whole.array;
      core_.admission_.set_guarded(pins.back(), copy.get());
    }
  }
  made.holds.splice(made.holds.end(), pins);
}

void capturer::let_go(captured& made) {
  for (hold& each : made.holds) {
    core_.guards_ -= std::erase(each.array->holds, &each);
    core_.admission_.set_guarded(each, nullptr);
  }
}

/// A rehearsal has changed no value, only which copies are valid.
void capturer::take_back(std::vector<array_before>& arrays) {
  for (array_before& before : arrays) {
    array_state& state = *before.array->state;
    before.array->written = std::move(before.written);
    for (const std::unique_ptr<instance>& copy : state.copies) {
      if (copy->captured_in == number_) copy->captured_in = 0;
    }
    if (!before.is_shared) continue;
    state.cells.inspect(state.shape.bounds, [](cell& each, const region& /*part*/) {
      for (replica& held : each.replicas) held.valid = false;
    });
    for (const auto& valid : before.valid) {
      state.cells.update(valid.first, [&](cell& each, const region& /*part*/) {
        each.in(valid.second).valid = true;
      });
    }
  }
  ++core_.epoch_;
}

/// An earlier graph cannot be told to refresh a copy that only this one reads.
void capturer::check_sharing(const std::vector<array_before>& arrays) {
  for (const array_before& each : arrays) {
    const array_state& state = *each.array->state;
    const auto is_used = [](const auto& copy) { return copy->captured_in != 0; };
    if (!each.is_shared || std::ranges::count_if(state.copies, is_used) <= 1) continue;
    refuse_capture(concat("they share ", state.name.text(), " with tasks captured earlier, and it ",
                          "needs more than one copy; put them in one run_on(), or adopt it"));
  }
}

bool capturer::play(const script& tasks, const caller_stream& origin, planning mode,
                    std::vector<operation*>* held) {
  std::uint64_t upheavals = 0;
  const auto bring_home = [&](planning how) {
    const engine::session locked(core_);
    planner& plans = core_.open_planner();
    core_.executor_.devices().open(origin.device);
    plans.graph().set_planning(how, number_);
    for (array_handle* array : tasks.arrays) {
      if (array->state->has_home())
        plans.plan_giving_back(*array->state, nullptr, &core_.executor_.devices().bridge(origin));
    }
    return plans.upheavals() != std::exchange(upheavals, plans.upheavals());
  };
  const engine::playing tag(core_, 0, held, mode, number_);
  try {
    bring_home(planning::as_usual);
    player(core_, tasks).submit_once();
    return bring_home(mode);
  } catch (const not_yet&) {
    refuse_capture("they need eviction");
  }
}

void capturer::write_graph(captured& made, const caller_stream& origin,
                           const std::vector<array_before>& arrays) {
  failure_log& failures = core_.executor_.failures();
  std::vector<operation*> ready;
  std::vector<operation*> operations;
  bracket round;
  {
    engine::session locked(core_);
    core_.wait_for_everything(locked);
    core_.planner_->graph().open_bracket(round, false);
  }
  // Whatever happens, the operations then pass through the executor as ones that have run.
  const scope_exit finish([&] {
    {
      const engine::session locked(core_);
      core_.planner_->graph().close_bracket(round);
    }
    for (const op_ref& each : round.members) each.op->has_run = true;
    for (operation* each : ready) core_.executor_.start(each);
  });
  const bool has_changed = play(*made.tasks, origin, planning::capture, &ready);
  std::ranges::transform(round.members, std::back_inserter(operations), &op_ref::op);
  {
    const engine::session locked(core_);
    if (has_changed) refuse_capture("they make or free a copy each time that they run");
    for (const operation* op : operations) {
      if (!op->processor.is_device()) refuse_capture(concat(describe(*op), " needs the host"));
      if (!failures.inherit(*op)) continue;
      const std::shared_ptr<const failure> cause = failures.find(op->serial);
      cause->raise(concat("run_on() cannot capture tasks on spoiled data: ", cause->message));
    }
    check_sharing(arrays);
    made.work.emplace(core_.machine_, core_.executor_, operations);
    pin_copies(made);
  }
  made.work->write(origin);
  for (const operation* op : operations) {
    failures.report(op->serial);
  }
}

void capturer::capture(const caller_stream& origin, const std::function<void()>& tasks) {
  const relaxed_capture_scope relaxed(*core_.machine_.gpu_driver());
  std::list<captured> added;  // outlives the sessions, because dropping arrays takes the lock
  captured& made = added.emplace_back(captured{core_.record(tasks, origin.given)});
  check_capturable(*made.tasks);
  core_.settle_beside({made.tasks, 1});
  const std::scoped_lock turn(capturing_);
  const admission::for_graph beside_graphs;
  player(core_, *made.tasks).check(false);
  std::vector<array_before> arrays;
  {
    engine::session locked(core_);
    core_.wait_for_everything(locked);
    core_.planner_->reclaim_memory();
    ++number_;
    arrays = hold_arrays(made);
  }
  scope_exit undo([&] {
    const engine::session locked(core_);
    take_back(arrays);
    let_go(made);
  });
  for (int round = 0; round < most_rehearsals; ++round) {
    if (!play(*made.tasks, origin, planning::rehearsal, nullptr)) break;
  }
  write_graph(made, origin, arrays);
  undo.dismiss();
  graphs_.splice(graphs_.end(), added);
}

void capturer::release() {
  std::list<captured> ended;  // outlives the session
  const std::scoped_lock turn(capturing_);
  const engine::session locked(core_);
  ended = std::exchange(graphs_, {});
  for (captured& each : ended) {
    for (const hold& held : each.holds) {
      if (held.copy != nullptr) held.copy->captured_in = 0;
    }
    let_go(each);
  }
  if (core_.planner_) core_.planner_->release_kept_memory();
}

}  // namespace placid::detail
