// Starts what a session has planned, and waits for it.
#include "engine/session.hpp"

namespace placid::detail {

void session::leave() {
  operation* ready = nullptr;
  if (state_.plans) {
    ready = state_.plans->graph().take_ready();
    if (!may_wait()) state_.last_nested = state_.plans->graph().last_serial();
  }
  core.unlock();
  if (ready != nullptr)
    context.held != nullptr ? context.held->hold(ready) : core.runner.start(ready);
}

std::shared_ptr<const failure> session::await(waiter& signal, bool helps, bool may_interrupt) {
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

}  // namespace placid::detail
