// Holds the operations of some calls, and searches their plan.
#include "support/plans.hpp"

#include <algorithm>

#include "api/runtime_core.hpp"
#include "engine/session.hpp"
#include "record/recording.hpp"
#include "record/round_submitter.hpp"

namespace placid::testing {

using detail::operation_kind;

plan_query::plan_query(runtime& rt, const std::function<void()>& submit) {
  detail::engine& core = detail::runtime_core::of(rt);
  const auto calls = detail::record(core, submit);
  detail::held_plan held(core.runner);
  detail::round_submitter{{.is_replay = true, .held = &held}}.submit_rounds(*calls, 1);
  plan_ = held.value();
}

std::size_t cached_runs(runtime& rt) {
  return detail::session(detail::runtime_core::of(rt), detail::session::within_step)->steps.runs;
}

void ignore_pauses(runtime& rt) {
  detail::engine& core = detail::runtime_core::of(rt);
  core.step_timer.stop();
  detail::session(core)->steps.long_pause = detail::clock::duration::max();
}

std::vector<std::string> chains_of(runtime& rt) {
  rt.wait();
  const statistics now = rt.stats();
  std::vector<std::string> found;
  for (const run_profile::chain_count& each : now.profile().chains)
    found.push_back(std::to_string(each.chains) + " of " + std::to_string(each.loops) +
                    " loops: " + each.ended_by);
  return found;
}

void force_host_chains(runtime& rt) {
  detail::runtime_core::of(rt).runner.work().tiler().force();
}

void check_cached_plans(runtime& rt) {
  detail::session(detail::runtime_core::of(rt))->steps.checks_every_run = true;
}

std::vector<std::size_t> plan_query::of_kind(operation_kind kind, std::string_view name) const {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < plan_.size(); ++i) {
    if (plan_[i].kind == kind && (name.empty() || plan_[i].name == name)) found.push_back(i);
  }
  return found;
}

std::vector<std::size_t> plan_query::tasks(std::string_view name) const {
  return of_kind(operation_kind::task, name);
}

std::vector<std::size_t> plan_query::fills() const {
  return of_kind(operation_kind::fill);
}

std::vector<std::size_t> plan_query::transfers() const {
  return of_kind(operation_kind::transfer);
}

std::vector<std::size_t> plan_query::bytes(const data_place& from, const data_place& to) const {
  std::vector<std::size_t> sizes;
  for (const std::size_t i : transfers()) {
    if (plan_[i].from.index() == to_index(from) && plan_[i].to.index() == to_index(to))
      sizes.push_back(plan_[i].bytes);
  }
  return sizes;
}

bool plan_query::orders(std::size_t first, std::size_t second) const {
  return std::ranges::any_of(plan_.at(second).after, [&](std::size_t earlier) {
    return earlier == first || (earlier > first && orders(first, earlier));
  });
}

std::size_t replay_log::first_whole_step() const {
  const auto began = std::ranges::find_if(totals_, [](std::size_t total) { return total > 0; });
  return totals_.end() - began >= 2 ? began[1] - began[0] : 0;
}

}  // namespace placid::testing
