// When the work in the window is planned: when it is full, needed, or has waited long enough.
#include <algorithm>

#include "base/scope_exit.hpp"
#include "submit/engine.hpp"

namespace placid::detail {

/// The runtime may close meanwhile, which leaves the window empty.
void engine::wait_for_frees(session& locked, std::optional<std::size_t> account) {
  if (!may_wait()) return;
  waiter signal;
  open_planner().plan_signal_after_frees(account, &signal);
  locked.await(signal, false);
  if (!closed_) open_planner().reclaim_memory();
}

void engine::overcome(session& locked, const not_yet& lack) {
  const std::optional<std::size_t> account = lack.account;
  wait_for_frees(locked, account);
  if (!account && !closed_) open_planner().trim(false);
}

void engine::note_held() {
  planner_->graph().widen_brackets();
  if (!may_wait()) ++nested_holds_;
  if (window_.size() == 1) ticker_.wake();
}

void engine::plan_window(session& locked, std::uint64_t end, bool waits) {
  while (window_.begin() < end) {
    if (!window_.stall()) {
      window_.plan_first(open_planner());
      locked.outside([] {});
    } else if (waits && may_wait()) {
      const std::uint64_t number = window_.stall_number();
      overcome(locked, *window_.stall());
      window_.end_stall(number);
    } else {
      return;
    }
  }
}

void engine::empty_window(session& locked) {
  ++emptying_;
  const scope_exit done([this] { --emptying_; });
  while (!window_.empty()) plan_window(locked, window_.end(), true);
}

/// A body that submits goes over the limit instead.
void engine::make_room_in_window(session& locked) {
  constexpr std::size_t most_held = 1024;
  const std::size_t kept = emptying_ > 0 ? 0 : std::min(most_held, backlog_ - 1);
  if (window_.size() > kept && may_wait()) plan_window(locked, window_.end() - kept, true);
}

void engine::in_order(std::function<void(planner&)> action) {
  planner& plans = open_planner();
  if (window_.empty()) {
    try {
      return action(plans);
    } catch (const not_yet&) {  // NOLINT(bugprone-empty-catch): it is held
    }
  }
  window_.hold(plans, std::move(action));
  note_held();
}

/// All that is held is planned once nothing has come for a tick, and each entry after some ticks.
bool engine::on_tick() {
  session locked(*this);
  forget_dropped();
  // With bodies skipped nothing is lost by waiting, and a prediction must not depend on this timer.
  if (closed_ || machine_.skips_bodies()) return false;
  const bool is_idle = window_ends_.back() == window_.end();
  const std::uint64_t overdue = window_ends_.front();
  std::shift_left(window_ends_.begin(), window_ends_.end(), 1);
  window_ends_.back() = window_.end();
  plan_window(locked, is_idle ? window_.end() : overdue, true);
  if (closed_) return false;
  open_planner().graph().poll_lanes();
  return open_planner().reclaim_memory() || !window_.empty();
}

}  // namespace placid::detail
