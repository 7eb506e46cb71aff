// One thread's turn with the engine's lock.
#pragma once

#include "base/scope_exit.hpp"
#include "engine/engine.hpp"
#include "execute/plan.hpp"

namespace placid::detail {

class session;

// In submit/steps.cpp. Both plan the calls that are being held for a cached step. After end_step(),
// the next call begins a new step. interrupt_step() is for what happens at no fixed point of the
// program, such as a timer's tick, so the next step still begins where it would have.
void end_step(session& locked);
void interrupt_step(session& locked);
// submit/chains.cpp: plans the loops of the open chain, or adds them to the pending queue.
void end_chain(session& locked, chain_end reason);

/// Holds the lock. Whenever it lets go, it starts the operations that were planned ready.
///
/// A session normally begins by planning the calls that are held for a cached step or a chain. So
/// it finds every earlier call either planned or in the pending queue.
class session : immovable {
public:
  /// Leaves those calls held. Such a session must call stop_holding(), or end them in some other
  /// way, before it plans anything or looks at an array's cells.
  static constexpr struct within_step_t {
  } within_step{};

  session(engine& owner, within_step_t /*tag*/, const submit_context& given = from_user)
      : core(owner), context(given), state_(owner.lock()) {}
  explicit session(engine& owner, const submit_context& given = from_user)
      : session(owner, within_step, given) {
    stop_holding();
  }
  ~session() { leave(); }

  [[nodiscard]] engine_state& state() const { return state_; }
  engine_state* operator->() const { return &state_; }
  /// Throws usage_error if the engine has closed, as it may have whenever the lock was let go.
  void require_open() const {
    if (state_.is_closed) throw usage_error("the runtime has been destroyed");
  }
  [[nodiscard]] planner& open_planner() const {
    require_open();
    return *state_.plans;
  }
  [[nodiscard]] bool may_wait() const { return context.held == nullptr && core.may_wait(); }

  /// Ends the cached step or the chain that is being held, if any.
  void stop_holding() {
    if (state_.steps.matcher.has_begun()) [[unlikely]]
      end_step(*this);
    if (state_.chain) [[unlikely]]
      end_chain(*this, chain_end::wait);
  }

  /// Calls `action` without the lock.
  template <class Action>
  void outside(Action&& action) {
    leave();
    const scope_exit back([this] {
      // Another thread may have had its calls held meanwhile.
      if (!core.lock().steps.held.empty()) interrupt_step(*this);
      if (state_.chain && !only_plans_pending) end_chain(*this, chain_end::wait);
    });
    if (core.before_waiting) core.before_waiting();
    action();
  }
  /// Waits, without the lock, for a signal just planned. Returns what spoiled its inputs. If it
  /// `helps`, this thread runs host tasks meanwhile. If it `may_interrupt`, it calls the option
  /// while_waiting now and then, and passes on what that throws.
  std::shared_ptr<const failure> await(waiter& signal, bool helps, bool may_interrupt = false) {
    const std::function<void()>& meanwhile = core.while_waiting;
    std::shared_ptr<const failure> spoiled_by;
    try {
      outside([&] {
        spoiled_by = core.runner.await(signal, helps && !meanwhile,
                                       may_interrupt && meanwhile ? &meanwhile : nullptr);
      });
    } catch (...) {
      // A runtime that has closed has delivered every signal.
      if (state_.is_closed || !signal.withdraw()) outside([&] { signal.block(); });
      throw;
    }
    if (state_.estimator) state_.estimator->outlook().note_wait();
    return spoiled_by;
  }

  /// Plans a signal after the operations that order(graph) names, and waits for it.
  template <class Order>
  void await_after(Order order, bool helps) {
    waiter signal;
    open_planner().signal_after({&signal}, order);
    await(signal, helps);
  }

  engine& core;
  const submit_context& context;
  /// Set by the timer. It makes no call of its own, so a chain can stay open beside it.
  bool only_plans_pending = false;

private:
  void leave() {
    operation* ready = nullptr;
    if (state_.plans) {
      ready = state_.plans->graph().take_ready();
      if (!may_wait()) state_.last_nested = state_.plans->graph().last_serial();
    }
    core.unlock();
    if (ready != nullptr) core.runner.start(ready);
  }

  engine_state& state_;
};

}  // namespace placid::detail
