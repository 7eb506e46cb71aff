// Watches a step being planned as usual, and makes a cached plan of it.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "residency/plan_observer.hpp"
#include "steady/cached_plan.hpp"
#include "steady/known_call.hpp"

namespace placid::detail {

/// It lives within one turn with the engine's lock.
class step_learner final : public plan_observer, immovable {
public:
  /// `gate` is an operation that starts only after this turn. All of the step's follow it, so none
  /// of them finishes meanwhile, and their edges do not depend on timing.
  step_learner(planner& plans, op_ref gate);
  ~step_learner() { stop_watching(); }

  /// After each call has been lowered, and before it is planned.
  void begin_call(const known_call& call, work& lowered);
  /// For a call that could not be planned at once.
  void give_up() { is_usable_ = false; }
  /// Null if the step made or freed a copy, or cannot run from the cache, or would gain nothing.
  std::unique_ptr<cached_plan> finish();

  void note_task(operation& op, const step& task, std::span<const request> requests) override;
  void note_filling(const step& /*fill*/) override {}
  void note_transfer(operation& op, const planned_transfer& copy) override;
  void note_outside_use(std::span<const request> /*requests*/) override { give_up(); }

private:
  /// What the step has done with some cells so far.
  struct touched {
    bool is_named = false;
    bool is_needed = false;  // the next three say how it found them
    std::vector<const instance*> valid;
    scattering scattered{};
    fill_value filling;
    std::vector<const instance*> written;

    friend bool operator==(const touched&, const touched&) = default;
  };
  struct watched_array {
    planned_array planned;
    box_map<touched> cells;
    bool is_written = false;
    /// Where each source is in `planned`.
    std::map<std::tuple<const instance*, indices, indices, bool, bool, bool>, std::size_t>
        sources{};
  };

  void stop_watching();
  void note_request(const request& wanted);
  void add(operation& op, body_source source);
  void note_use(array_state& array, planned_array::source use);
  void note_write(array_state& array, const instance* copy, const region& cells, bool is_all);
  [[nodiscard]] array_change::cell_change change_of(const cell& now, const region& part,
                                                    int slowest) const;
  void describe(watched_array& watched) const;

  planner& plans_;
  const op_ref gate_;
  const serial_number first_ = plans_.graph().last_serial() + 1;
  const std::size_t tasks_before_ = plans_.steps().tasks();
  const std::uint64_t layout_version_ = plans_.store().layout_version();
  std::unique_ptr<cached_plan> made_ = std::make_unique<cached_plan>(plans_);
  std::map<array_state*, watched_array> arrays_;
  const traffic_table traffic_before_ = plans_.store().transfers.traffic();
  const known_call* call_ = nullptr;
  std::size_t requests_ = 0;
  std::size_t bytes_ = 0;  // that the operations touch
  bool is_usable_ = true;
};

}  // namespace placid::detail
