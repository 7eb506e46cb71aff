// Divides the rounds into units, and ends each unit as a graph or a pass on the host.
#include "record/recording_runner.hpp"

#include <algorithm>
#include <bit>

#include "record/loop_nest.hpp"
#include "record/round_counter.hpp"
#include "submit/steps.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

/// So that one call does not keep other threads' graphs waiting for long.
constexpr index_t most_repeats = 256;
/// A longer replay inside a recording has units of its own.
constexpr std::size_t most_inlined_steps = 1024;

/// While memory is short, no round can be repeated without planning. So none is watched, which
/// would also end the open chain of loops.
bool is_short_of_memory(engine& core) {
  const session locked(core, session::within_step);
  return locked->chain || !locked->pending.empty() ||
         locked.open_planner().store().index.has_pressure();
}

}  // namespace

bool recording_runner::run_apart(const repeated_calls& nested) {
  const std::size_t most_inlined =
      most_inlined_steps / std::max<std::size_t>(nested.body->steps, 1);
  if (!nested.flag && static_cast<std::size_t>(nested.rounds) <= most_inlined) return false;
  recording_runner(*nested.body).run(nested);
  return true;
}

bool recording_runner::rounds_are_alike() const {
  return !list_.chooses && !list_.rewrites_indices() && !core_.entry->has_ranks() &&
         session(core_)->time->allows_unplanned_work();
}

bool recording_runner::suits_device_loop() const {
  return rounds_are_alike() && list_.first_device && list_.suits_device_loop;
}

/// A nest that could not be one graph will probably fail again, at the cost of planning it.
std::optional<index_t> recording_runner::run_as_nest(const std::optional<loop_flag>& flag,
                                                     index_t most) {
  if (!suits_device_loop() || list_.discards || session(core_)->trace) return std::nullopt;
  if (const session locked(core_); !std::has_single_bit(++list_.tries_at_nest)) return std::nullopt;
  const std::optional<index_t> rounds = loop_nest(list_, *list_.first_device, flag, most).run();
  if (const session locked(core_); rounds) list_.tries_at_nest = 0;
  return rounds;
}

/// Whether to submit a short replay as ordinary calls, so that it can become part of a cached step.
/// The first two replays run as graphs instead, which need not wait to be recognised.
/// So do later ones, if several in a row have not run from the cache.
bool recording_runner::goes_through_cache() const {
  constexpr std::size_t least_steps = 4;
  constexpr std::size_t most_calls = 256;
  constexpr std::size_t most_misses = 6;
  if (!list_.suits_steps || list_.steps < least_steps || list_.items.size() > most_calls)
    return false;
  const session locked(core_);
  if (++list_.replays <= 2 || !caches_steps(locked)) return false;
  const bool has_paid = std::exchange(list_.cached_runs, locked->steps.runs) != locked->steps.runs;
  list_.misses = has_paid || std::has_single_bit(list_.replays) ? 0 : list_.misses + 1;
  return list_.misses <= most_misses;
}

template <class Submit, class Steady>
bool recording_runner::watch(unit& played, Submit submit_all, Steady when_steady) {
  engine_version before{};
  serial_number first = 0;
  traffic_table traffic;
  {
    const session locked(core_, rounds_.context);
    before = version_of(locked);
    first = locked->plans->graph().last_serial();
    played.tasks = locked->plans->steps().tasks();
    traffic = locked->plans->store().transfers.traffic();
  }
  rounds_.calls = 0;
  submit_all();
  const session locked(core_, rounds_.context);
  const engine_version now = version_of(locked);
  planner& plans = *locked->plans;
  const bool is_clean = is_clean_since(locked, before, rounds_.calls);
  const bool is_steady = is_clean && after_ == before;
  after_ = is_clean ? std::optional(now) : std::nullopt;
  if (!is_steady) return false;
  played.ending.operations = plans.graph().last_serial() - first;
  played.tasks = plans.steps().tasks() - played.tasks;
  played.traffic = traffic_since(traffic, plans.store().transfers.traffic());
  played.seen = plans.graph().latest_run_records(played.ending.operations);
  when_steady(played.ending);
  return true;
}

template <class Submit, class Steady>
std::optional<recording_runner::unit> recording_runner::play_unit(bool may_repeat,
                                                                  Submit submit_all,
                                                                  Steady when_steady) {
  graph_batcher& graphs = core_.runner.graphs();
  // The graphs of a longer round would push each other out of the cache.
  const bool fits = list_.steps < graph_cache::most_nodes / 2;
  if (fits && (list_.first_device || rounds_.context.round == 0))
    rounds_.context.round = graphs.begin_rounds();
  unit played{{rounds_.context.round}};
  scope_exit launch_once([&] { graphs.end_rounds(played.ending); });
  if (!may_repeat || !fits) {
    submit_all();
    return std::nullopt;
  }
  if (!watch(played, submit_all, when_steady)) return std::nullopt;
  launch_once.dismiss();
  return graphs.end_rounds(played.ending) ? std::optional(std::move(played)) : std::nullopt;
}

void recording_runner::count_repeats(unit& played, std::size_t repeats) {
  played.seen.count(1 + repeats);
  const session locked(core_);
  locked.open_planner().store().transfers.count_traffic(played.traffic, repeats);
  locked->unplanned_tasks += played.tasks * repeats;
  core_.runner.graphs().count_repeated(played.tasks * repeats);
}

void recording_runner::wait_for_rounds() {
  session(core_).await_after(
      [this](task_graph& graph) { graph.order_after_rounds(rounds_.context.round); }, true);
}

/// The first unit is planned and timed. The second is planned but held, while this thread runs its
/// operations again and again, for as long as that is quicker than the first was.
index_t recording_runner::repeat_on_host(index_t unit_rounds, std::size_t most_units) {
  const auto submit_all = [&] { rounds_.submit_rounds(list_, unit_rounds); };
  wait_for_rounds();
  const clock::time_point start = clock::now();
  play_unit(true, submit_all, [](round_ending& /*ending*/) {});
  wait_for_rounds();
  const clock::duration planned_time = clock::now() - start;

  unit played{{rounds_.context.round}};
  held_plan held(core_.runner);
  bool may_run = false;
  {
    rounds_.context.held = &held;
    const scope_exit restore([this] { rounds_.context.held = nullptr; });
    bool is_alone = false;
    const auto submit_if_alone = [&] {
      {
        const session locked(core_, rounds_.context);
        locked.open_planner().graph().reclaim();
        is_alone = locked->plans->graph().backlog() == 0;
      }
      submit_all();
    };
    may_run = watch(played, submit_if_alone, [](round_ending& /*ending*/) {}) && is_alone;
  }
  const std::span<operation* const> operations = held.operations();
  may_run &= !operations.empty() && operations.size() == played.ending.operations;
  operation_timer* const seen_by = core_.runner.observed_by();
  const nanoseconds seen_at = seen_by != nullptr ? seen_by->now() : 0;
  const std::size_t repeats =
      may_run ? core_.runner.work().run_ahead(operations, most_units - 2, planned_time) : 0;
  if (repeats > 0 && seen_by != nullptr) {
    for (operation* each : operations) each->is_seen = false;
    seen_by->add({shared_span::kind::replay, seen_by->since(seen_at), played.seen.members()});
  }
  if (repeats > 0) count_repeats(played, repeats);
  return static_cast<index_t>(2 + repeats) * unit_rounds;
}

void recording_runner::replay(index_t times) {
  if (times == 0) return;
  check_round(list_, times > 1);
  if (list_.steps == 0) return;
  if (core_.entry->has_ranks()) return rounds_.submit_rounds(list_, times);
  if (list_.waits && run_as_nest({}, times)) return;
  // Short rounds are launched several at a time. Lists of arrays make a round long to plan.
  const std::size_t length = std::max(list_.steps, list_.arrays.size() / 2);
  const auto unit_rounds = static_cast<index_t>(divide_up(repeat_detector::least_batch, length));
  if (times <= 2 * unit_rounds && goes_through_cache())
    return round_submitter{{.is_replay = true, .may_be_cached = true}}.submit_rounds(list_, times);
  const bool may_repeat = rounds_are_alike() && list_.first_device &&
                          !core_.machine.simulation().plans_every_round() &&
                          times > 2 * unit_rounds;
  const bool suits_host = rounds_are_alike() && !list_.first_device && !list_.waits &&
                          list_.steps <= most_inlined_steps && core_.may_wait();
  for (std::size_t tries = 1; times > 0; ++tries) {
    // The caller would have to wait for room in the backlog anyway.
    const auto units = static_cast<std::size_t>(times / unit_rounds);
    if (suits_host && tries > 1 && std::has_single_bit(tries) && units > 2 &&
        static_cast<std::size_t>(times) > core_.backlog / list_.steps) {
      times -= repeat_on_host(unit_rounds, units);
      continue;
    }
    const index_t rounds = std::min(times, unit_rounds);
    times -= rounds;
    const auto repeats = static_cast<std::size_t>(std::min(times / unit_rounds, most_repeats));
    std::optional<unit> played = play_unit(
        may_repeat && !is_short_of_memory(core_), [&] { rounds_.submit_rounds(list_, rounds); },
        [&](round_ending& ending) { ending.repeats = repeats; });
    if (!played) continue;
    count_repeats(*played, repeats);
    times -= static_cast<index_t>(repeats) * unit_rounds;
  }
}

bool recording_runner::is_set(const loop_flag& flag) const {
  std::uint64_t value = 0;
  core_.entry->read_value(flag.access,
                          std::as_writable_bytes(std::span(&value, 1)).first(flag.bytes));
  return (value & flag.mask) != 0;
}

/// The host reads the count and never the flag, which would leave a copy of it that the next round
/// might use, and that no later one would refresh.
index_t recording_runner::repeat_on_device(const loop_flag& flag, index_t most) {
  const round_counter counter(core_, *list_.first_device, flag, most);
  round_count count;
  const auto submit_all = [&] {
    rounds_.submit_rounds(list_, 1);
    counter.submit_test(rounds_.context);
    ++rounds_.calls;
  };
  do {
    const std::uint64_t planned = count.rounds + 1;
    std::optional<unit> played = play_unit(true, submit_all, [&](round_ending& ending) {
      // A loop that could not be made will probably fail again, at the cost of building it.
      if (planned <= 8 || std::has_single_bit(planned)) ending.goes_on = counter.goes_on();
    });
    count = counter.read();
    if (after_) ++after_->calls;
    if (!played) continue;
    --played->tasks;
    count_repeats(*played, count.rounds - planned);
  } while (count.goes_on != 0);
  return static_cast<index_t>(count.rounds);
}

index_t recording_runner::repeat_while(const loop_flag& flag, index_t most) {
  core_.require_may_wait("repeat_while()");
  if (!is_set(flag) || most == 0) return 0;
  check_round(list_, most > 1);
  if (list_.waits) {
    if (const std::optional<index_t> rounds = run_as_nest(flag, most)) return *rounds;
  } else if (suits_device_loop() && list_.written.contains(flag.access.array.get())) {
    return repeat_on_device(flag, most);
  }
  index_t rounds = 0;
  do {
    replay(1);
    ++rounds;
  } while (is_set(flag) && rounds < most);
  return rounds;
}

index_t recording_runner::run(const repeated_calls& loop) {
  if (loop.flag) return repeat_while(*loop.flag, loop.rounds);
  replay(loop.rounds);
  return loop.rounds;
}

}  // namespace placid::detail
