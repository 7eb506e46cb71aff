// Checks a runtime's options, and makes its parts.
#include "engine/engine.hpp"

#include <algorithm>
#include <placid/error.hpp>

#include "base/text.hpp"
#include "places/settings.hpp"
#include "places/variables.hpp"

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
  return options;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used at once
}

}  // namespace

engine_state::engine_state(engine& owner, const runtime_options& options)
    : calls(owner, owner.machine, owner.runner, adopted, lists, owner.has_allocators,
            owner.observed.check),
      plans(std::in_place, owner.machine, owner.runner, lists, options.allocators,
            owner.observed.check),
      steps(owner.replays, owner.backlog),
      candidates(owner.machine, calls),
      placed(owner.machine.place_count()) {
  if (trace_builder::is_needed(owner.observed)) {
    trace = std::make_unique<trace_builder>(owner.observed, owner.machine, owner.runner, *plans);
    plans->set_observer(trace.get());
    calls.builder.note_sections();
  }
  time = run_clock::make(owner.machine, owner.runner, plans->graph(), options.host_threads);
  steps.is_on &= !trace && time->allows_unplanned_work();
  plans->store().release_spares = [this] { steps.plans.clear(); };
}

engine::engine(topology where, const runtime_options& options, bool (*tick)(engine&),
               bool (*step_tick)(engine&))
    : machine(std::move(where)),
      backlog(checked(machine, options).backlog),
      learning_seconds(options.learning_seconds),
      replays(environment_switch("PLACID_REPLAY", true) && options.automatic_replay),
      has_allocators(!options.allocators.empty()),
      before_waiting(options.before_waiting),
      while_waiting(options.while_waiting),
      on_unreported(options.on_unreported),
      observed(with_environment(options.observe)),
      runner(machine, options, replays, trace_builder::needs_times(observed)),
      policy(options.placement),
      state_(*this, options),
      timer(std::chrono::milliseconds(2), [this, tick] { return tick(*this); }),
      step_timer(std::chrono::microseconds(200), [this, step_tick] { return step_tick(*this); }) {}

engine::~engine() {
  state_.steps.plans.clear();
  state_.steps.plans.release_runs();
  state_.plans.reset();
  runner.release_devices();
}

void engine::inherit() {
  inherited_self_ = weak_from_this().lock();
  lock_.inherit();
}

serial_number engine::running_operation() const {
  const body_scope* scope = body_scope::current();
  return scope != nullptr && scope->op().owner == &runner ? scope->op().serial : 0;
}

void engine::require_may_wait(const char* call) const {
  if (const operation* running = body_scope::forbidding_wait_for(runner)) {
    throw usage_error(concat(describe(*running), " called ", call, ", but a task may not wait"));
  }
}

}  // namespace placid::detail
