// Rehearses a nest, plans it, runs its graph, and then counts what that has done.
#include "record/loop_nest.hpp"

#include "call/call_kinds.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

/// A nest is planned for each call, and one that is longer gains little from a graph.
constexpr std::size_t most_nested_calls = 4096;

/// Throws usage_error if a call reads cells that only an earlier loop, which may have no round,
/// writes. It changes nothing.
void check_without_inner_writes(session& locked, const call_list& calls) {
  saved_writes before(locked, calls);
  const scope_exit restore([&] { before.restore(locked); });
  for (const auto& [call, nested, within] : calls.items) {
    if (call) {
      check_call(locked, call->view(), {});
      locked->calls.builder.checks.commit();
      continue;
    }
    if (nested->flag) locked->calls.lower_acquire(nested->flag->access, nullptr, {});
    check_without_inner_writes(locked, *nested->body);
  }
}

}  // namespace

/// Waits for the tasks that write its arrays. If one has failed, a rehearsal that writes the same
/// cells would pass them off as sound.
bool loop_nest::has_sound_inputs() {
  session locked(core_);
  if (!locked->pending.empty()) return false;
  const auto after_writers = [this](task_graph& graph) {
    for (const array_handle* each : calls_.arrays) {
      if (each->state->is_empty) continue;
      each->state->cells().inspect(each->state->shape.bounds, [&](const cell& held) {
        for (const replica& copy : held.replicas) graph.order_after(copy.writer);
      });
    }
  };
  locked.await_after(after_writers, true);
  return !core_.failures().any_spoiled();
}

std::size_t loop_nest::calls_to_plan(const call_list& calls) {
  std::size_t count = 0;
  for (const call_list::item& each : calls.items) {
    count += each.call ? 1 : 2 * (calls_to_plan(*each.nested->body) + 1);
    if (count > most_nested_calls) break;
  }
  return count;
}

loop_nest::loop loop_nest::make_loop(const call_list& calls, const std::optional<loop_flag>& flag,
                                     index_t most) {
  loop made{&calls, {core_, device_, flag, most}};
  for (const auto& [call, nested, within] : calls.items) {
    if (nested) made.inner.push_back(make_loop(*nested->body, nested->flag, nested->rounds));
  }
  return made;
}

/// Returns how many tasks it is. They count only once they have run.
std::size_t loop_nest::submit_call(const owned_call& call) {
  const call_view next = call.view();
  core_.entry->submit(next, context_);
  ++submitted_;
  const std::size_t tasks = traits_of(next.kind).counts_as_task ? 1 : 0;
  session(core_)->unplanned_tasks -= tasks;
  return tasks;
}

void loop_nest::rehearse(const loop& whole) {
  auto inner = whole.inner.begin();
  for (const call_list::item& each : whole.calls->items)
    each.call ? void(submit_call(*each.call)) : rehearse(*inner++);
  whole.counter.submit_test(context_);
  ++submitted_;
}

bool loop_nest::rehearse_until_steady(const loop& whole) {
  for (int round = 0; round < most_rehearsals; ++round) {
    const engine_version before = version_of(session(core_));
    submitted_ = 0;
    rehearse(whole);
    const session locked(core_);
    steady_ = version_of(locked);
    if (is_clean_since(locked, before, std::exchange(submitted_, 0))) return true;
  }
  return false;
}

/// What has moved since the last call is part of that loop's round.
void loop_nest::note_traffic(loop& of) {
  const session locked(core_);
  const traffic_table& now = locked.open_planner().store().transfers.traffic();
  for (const moved_bytes& each : traffic_since(traffic_, now)) of.traffic.push_back(each);
  traffic_ = now;
}

/// The outermost loop has been rehearsed already.
planned_loop loop_nest::plan(loop& whole, loop* outer) {
  const auto planned = [this] { return context_.held->operations().size(); };
  planned_loop made{.rehearsed = planned()};
  if (outer != nullptr) rehearse(whole);
  whole.counter.submit_start(context_);
  if (outer != nullptr) note_traffic(*outer);
  // The start itself is no rehearsal.
  context_.held->operations().back()->has_run = false;
  made.first = planned();
  auto inner = whole.inner.begin();
  for (const call_list::item& each : whole.calls->items) {
    if (each.call) {
      whole.tasks += submit_call(*each.call);
    } else {
      made.inner.push_back(plan(*inner++, &whole));
    }
  }
  whole.counter.submit_test(context_);
  submitted_ += 2;
  note_traffic(whole);
  made.end = planned();
  const session locked(core_);
  made.goes_on = whole.counter.goes_on();
  return made;
}

void loop_nest::await_predecessors(const held_plan& held) {
  const auto after_predecessors = [&](task_graph& graph) {
    for (const auto& [op, occupant] : held.predecessors_outside())
      graph.order_after({op, occupant});
  };
  session(core_).await_after(after_predecessors, true);
}

/// It is not known how far each loop had come, so nothing that the nest writes can be trusted.
bool loop_nest::spreads_failure(const held_plan& held) {
  failure_log& failures = core_.failures();
  std::shared_ptr<const failure> cause;
  for (const operation* each : held.operations()) {
    if (!cause) cause = failures.find(each->serial);
  }
  for (const operation* each : held.operations()) {
    if (cause && !each->is_fetch()) failures.spoil(each->serial, *cause);
  }
  return cause != nullptr;
}

bool loop_nest::run_graph(loop& whole, saved_writes& before) {
  // Temporaries that shared memory would put independent loops in order.
  std::list<array_state> temporaries;
  const scope_exit release([&] {
    const session locked(core_);
    for (array_state& each : temporaries) locked->plans->store().release_all(each);
  });
  held_plan held(core_.runner);
  context_.held = &held;
  planned_loop all;
  {
    const scope_exit stop_keeping([this] { session(core_)->plans->keep_temporaries_in(nullptr); });
    session(core_).open_planner().keep_temporaries_in(&temporaries);
    traffic_ = traffic_table(session(core_)->plans->store().transfers.traffic());
    planned_loop outermost = plan(whole, nullptr);
    all.end = outermost.end;
    // A replay needs no loop of its own, since the graph can be launched again.
    all.inner = flag_ ? std::vector{std::move(outermost)} : std::move(outermost.inner);
  }
  if (!is_clean_since(session(core_), steady_, submitted_)) return false;
  before.restore(session(core_));
  await_predecessors(held);
  if (core_.failures().any_spoiled()) return false;
  const bool has_run = nest_graph(core_.machine, core_.runner, held).run(all, flag_ ? 1 : most_);
  return spreads_failure(held) || has_run;
}

/// Throws as get() does if the nest has failed.
void loop_nest::count_rounds(loop& whole) {
  whole.count = whole.counter.read();
  const std::size_t rounds = whole.count.all_rounds;
  {
    const session locked(core_);
    // Planning has counted it once.
    locked.open_planner().store().transfers.count_traffic(whole.traffic,
                                                          std::max<std::size_t>(rounds, 1) - 1);
    locked->unplanned_tasks += whole.tasks * rounds;
  }
  core_.runner.graphs().count_repeated(whole.tasks * rounds);
  for (loop& each : whole.inner) count_rounds(each);
}

/// Notes the cells that the loops which had a round have written.
void loop_nest::note_writes(const loop& whole) {
  if (whole.count.all_rounds == 0) return;
  auto inner = whole.inner.begin();
  for (const call_list::item& each : whole.calls->items) {
    if (!each.call) {
      note_writes(*inner++);
      continue;
    }
    session locked(core_);
    check_call(locked, each.call->view(), {});
    locked->calls.builder.checks.commit();
  }
}

std::optional<index_t> loop_nest::run() {
  if (calls_to_plan(calls_) > most_nested_calls) return std::nullopt;
  if (!has_sound_inputs()) return std::nullopt;
  loop whole = make_loop(calls_, flag_, most_);
  saved_writes before(session(core_), calls_);
  const bool is_all_written = before.is_empty();
  try {
    // A rehearsal writes nothing.
    const scope_exit restore([&] { before.restore(session(core_)); });
    if (session locked(core_); !is_all_written) check_without_inner_writes(locked, calls_);
    if (!rehearse_until_steady(whole) || !run_graph(whole, before)) return std::nullopt;
  } catch (const usage_error&) {
    return std::nullopt;  // the host can evict, and knows which loops have had a round
  } catch (const out_of_memory&) {
    return std::nullopt;
  }
  count_rounds(whole);
  if (!is_all_written) note_writes(whole);
  return static_cast<index_t>(whole.count.all_rounds);
}

}  // namespace placid::detail
