// The parts by which a step that repeats runs without being planned. submit/steps.cpp works them.
#pragma once

#include <memory>
#include <vector>

#include "base/real_time.hpp"
#include "steady/plan_cache.hpp"
#include "steady/spare_arrays.hpp"
#include "steady/step_matcher.hpp"

namespace placid::detail {

/// Used only under the engine's lock.
struct step_cache {
  step_cache(bool is_wanted, std::size_t backlog) : is_on(is_wanted), matcher(backlog) {}

  bool is_on;
  /// For tests: every run checks its plan against the cells, even in a steady cycle.
  bool checks_every_run = false;
  /// A caller that keeps stopping for this long after some call is doing work of its own there,
  /// which the step so far should overlap.
  clock::duration long_pause = std::chrono::microseconds(50);
  step_matcher matcher;
  plan_cache plans;
  spare_arrays spares;

  // The calls that are being held, whose bodies are in plans.next_run().
  std::vector<known_call*> held;
  std::vector<array_handle*> held_arrays;  // one for each access
  std::vector<std::unique_ptr<array_handle>> held_drops;
  clock::time_point last_call;

  /// The last step ended only because it was long enough, so the caller is running ahead.
  bool is_running_ahead = false;
  bool is_ticking = false;
  std::size_t runs = 0;  // of cached plans
};

}  // namespace placid::detail
