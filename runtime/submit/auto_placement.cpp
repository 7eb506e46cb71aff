// Chooses a place before lowering, and the call then goes on as if it had named that place. So a
// policy can be neither too late to refuse a call nor a cause of wrong results.
#include <algorithm>

#include "call/call_kinds.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

/// The tasks that each device may get on a guess at their time. That is enough to keep it busy
/// while the first timings come in.
constexpr std::size_t most_guessed = 4;

/// Submission is so much faster than large tasks that it would place a whole program before the
/// first had been timed. After a wait in vain, as behind a task that is blocked, there is no other
/// until something has finished.
void wait_to_learn(session& locked, const task_type& type) {
  forecast& outlook = locked->estimator->outlook();
  run_clock& time = *locked->time;
  const double patience = locked.core.learning_seconds;
  const double start = time.now();
  // A virtual clock can be so far on that a short pause does not move it.
  for (double paused = 0; type.guessed > 0;) {
    const double waited = std::max(time.now() - start, paused);
    if (waited >= patience) return void(locked->gave_up_learning_at = outlook.finished());
    const double length = std::max(std::min(waited / 16, patience - waited), 50e-6);
    if (!time.skip(length)) locked.outside([&] { locked.core.runner.sleep(length); });
    paused += length;
    locked.require_open();
    outlook.note_wait();
    outlook.update(time.now());
  }
}

}  // namespace

place_id choose_place(session& locked, const call_view& call) {
  engine& core = locked.core;
  place_candidates& candidates = locked->candidates;
  candidates.describe(call);
  if (candidates.places().size() == 1 && !core.policy.exists()) return candidates.places().front();
  if (!locked->estimator) {
    locked->estimator = std::make_unique<placement_estimator>(
        core.machine, *locked->plans, core.runner, locked->time->host_threads);
  }
  placement_estimator& estimator = *locked->estimator;
  double now = locked->time->now();
  estimator.outlook().update(now);
  const std::size_t devices = core.machine.device_count();
  task_type& type = estimator.type_of(candidates.task());
  if (devices > 1 && type.guessed >= most_guessed * devices && core.learning_seconds > 0 &&
      locked->gave_up_learning_at != estimator.outlook().finished() && locked.may_wait()) {
    wait_to_learn(locked, type);
    candidates.describe(call);  // another thread may have used them meanwhile
    now = locked->time->now();
  }
  candidates.keep_possible(call, {});
  estimator.forget_held_before(locked->pending.begin());
  const std::span<const placement_option> options =
      estimator.weigh(candidates.task(), type, candidates.places(), now);
  if (!core.policy.exists()) return candidates.places()[best_option(options)];

  const std::vector<placement_option> offered(options.begin(), options.end());
  const task_to_place task = candidates.task().shown;
  exec_place chosen;
  locked.outside([&] { chosen = core.policy.ask(traits_of(call.kind).noun, task, offered); });
  return place_id::device(device_ordinal(chosen));
}

}  // namespace placid::detail
