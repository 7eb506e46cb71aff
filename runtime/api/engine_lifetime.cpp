// Closing waits for every task, hands memory back, and lets no failure go unheard.
#include "api/engine_lifetime.hpp"

#include <algorithm>
#include <cstdio>

#include "api/local_front.hpp"
#include "api/process_hooks.hpp"
#include "submit/chains.hpp"
#include "submit/flow_control.hpp"
#include "submit/steps.hpp"

namespace placid::detail {

namespace {

/// Plans the pending work that has waited long enough, and returns memory that is owed.
bool on_tick(engine& core) {
  session locked(core, session::within_step);
  locked.only_plans_pending = true;
  interrupt_step(locked);
  forget_dropped(locked);
  // With bodies skipped nothing is lost by waiting, and a prediction must not depend on this timer.
  if (locked->is_closed || core.machine.simulation().skips_bodies()) return false;
  on_chain_tick(locked);
  plan_pending(locked, locked->pending.tick(), true);
  if (locked->is_closed) return false;
  locked->plans->graph().poll_lanes();
  return locked->plans->store().accounts.reclaim() || !locked->pending.empty() || locked->chain;
}

/// Finishes the engine's work and stops its threads. Returns false if it is already closing.
bool finish_and_stop(engine& core) {
  core.entry->close();
  session locked(core);
  if (std::exchange(locked->is_closing, true)) return false;
  locked->steps.is_on = false;
  locked->steps.plans.clear();
  release_spare_arrays(locked);
  wait_for_everything(locked);
  for (array_handle* array : locked->arrays) give_back_in_order(locked, *array);
  wait_for_everything(locked);
  locked->lists.clear([&](array_state& list) { locked->plans->store().release_all(list); });
  if (core.observed.report) (void)std::fputs(statistics_of(locked).report().c_str(), stderr);
  locked->is_closed = true;
  locked->steps.plans.release_runs();
  locked->plans->set_observer(nullptr);
  std::shared_ptr<void> saves = std::move(locked->saves);
  locked.outside([&] {
    saves.reset();
    core.timer.stop();
    core.step_timer.stop();
    if (locked->trace) locked->trace->finish();
    core.runner.stop();
    core.policy.drop();
  });
  const auto has_copies = [](const array_handle* array) { return !array->state->copies.empty(); };
  if (std::ranges::none_of(locked->arrays, has_copies)) {
    locked->plans.reset();
    core.runner.release_devices();
  }
  return true;
}

void shut_down(engine& core, bool is_unwinding, std::vector<std::exception_ptr>* unreported) {
  if (!finish_and_stop(core)) return;
  core.numbering.reset();
  const std::function<void(const error&)> handler = std::exchange(core.on_unreported, {});
  bool is_fatal = false;
  for_each_unreported(core, [&](const error& failure) {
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

}  // namespace

std::shared_ptr<engine> make_engine(topology machine, const runtime_options& options) {
  std::shared_ptr<engine> made(new engine(std::move(machine), options, &on_tick, &on_step_tick),
                               [](engine* ended) {
                                 unlist_engine(*ended);
                                 delete ended;
                               });
  made->entry = std::make_unique<local_front>(*made);
  list_engine(*made);
  return made;
}

void for_each_unreported(engine& core, const std::function<void(const error&)>& visit) {
  for (const std::exception_ptr& each : core.failures().take_unreported()) {
    try {
      std::rethrow_exception(each);
    } catch (const error& failure) {
      visit(failure);
    }
  }
}

void close(engine& core, std::vector<std::exception_ptr>* unreported) noexcept {
  if (core.is_inherited()) return;
  const bool is_unwinding = std::uncaught_exceptions() > 0;
  if (core.may_wait()) return shut_down(core, is_unwinding, unreported);
  // A body that owns the runtime cannot wait for itself.
  std::thread([self = core.shared_from_this(), is_unwinding] {
    shut_down(*self, is_unwinding, nullptr);
  }).detach();
}

}  // namespace placid::detail
