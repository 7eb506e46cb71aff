// The operations of a cached step, kept to be run again and again.
#pragma once

#include <deque>
#include <memory>
#include <placid/detail/call_view.hpp>
#include <span>
#include <vector>

#include "execute/steps/step_graph.hpp"
#include "execute/steps/step_run.hpp"

namespace placid::detail {

/// Where an operation's body comes from in each run.
struct body_source {
  enum class way : std::uint8_t { none, moved, copied_for_part };

  way made = way::none;
  std::size_t call = 0;  // within the step
  /// Replaces the call's body, for an operation that combines results.
  std::shared_ptr<const access_data> access{};
  loop_part part{};
};

/// Whether a body on the host is sure not to wait for the caller, as a user's task might.
inline bool is_predictable(const task_forms& forms) {
  return forms.is_loop() || forms.replay == replay_form::own;
}

/// They run as one graph if they can, and otherwise the host starts them one by one. Runs never
/// overlap: the planner orders each after the last. It is made and destroyed under the engine's
/// lock, since operations have labels.
class stored_step : immovable {
public:
  struct member {
    operation op;
    body_source source;
    const task_forms* forms = nullptr;  // as planned; a run may put others in the operation
    std::size_t task = 0;               // counted from 1 within the step; 0 if coherence made it
    std::vector<std::uint32_t> after;
    std::vector<serial_number> inputs;  // by their numbers within the step
    std::vector<std::shared_ptr<poison>> poisons;
  };

  /// The next operation to be planned has the number `first`, and follows this many tasks.
  stored_step(serial_number first, std::size_t tasks_before)
      : first_(first), tasks_before_(tasks_before) {}

  /// Copies an operation that is about to be committed.
  void add(const operation& planned, std::span<operation* const> predecessors, body_source source);

  [[nodiscard]] std::size_t size() const { return members_.size(); }
  member& operator[](std::size_t number) { return members_[number]; }
  [[nodiscard]] bool is_graph() const { return is_graph_; }
  /// Not if the host and devices both have work, which could overlap from one run to the next. The
  /// work around messages keeps in step anyway.
  [[nodiscard]] bool pays_as_a_whole() const {
    return is_graph_ || !uses_devices_ || has_messages_;
  }

  /// Gives every operation its numbers, inputs and poison for the run that `whole` stands for.
  void renumber(const operation& whole);
  /// Gives one its body. If making that throws, it has failed and will do nothing.
  static void make_body(member& next, const held_bodies& bodies);

  /// Unless it is a graph: prepares every operation, and returns the list of those that are ready.
  operation* start_on_host(operation& whole);

  step_graph graph;  // if is_graph()

private:
  const serial_number first_;
  const std::size_t tasks_before_;
  std::deque<member> members_;
  operation end_;
  bool is_graph_ = true;
  bool uses_devices_ = false;
  bool has_messages_ = false;
};

}  // namespace placid::detail
