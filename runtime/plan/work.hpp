// A call in the form that the planner takes: phases of steps.
#pragma once

#include <list>
#include <memory>
#include <span>

#include "base/recycling_vector.hpp"
#include "residency/step.hpp"

namespace placid::detail {

struct phase {
  /// If so, every step sees the values from before the phase, as the parts of a loop must.
  /// Otherwise each step sees what those before it have written.
  bool is_simultaneous = false;
  recycling_vector<step> steps;
};

/// A plain task is one step. A loop over a grid has a phase that sets up temporaries, one with its
/// parts, and one that combines their results.
struct work {
  recycling_vector<phase> phases;
  std::size_t main_phase = 0;  // the one whose steps do what the user asked for
  bool counts_as_task = true;
  /// Set if it is just this one step, which spares the planner the loop over phases.
  step* only_step = nullptr;
  /// Above 0 for a loop whose data does not fit, and whose main steps are slices of so many rows.
  index_t slice_rows = 0;

  // What the steps point into.
  std::list<array_state> temporaries;
  std::list<data_place> spaces;
  std::vector<std::shared_ptr<page_owners>> owners;
  std::list<named_cells> named;
  std::shared_ptr<const std::vector<index_t>> iteration_list;

  // How far planning has come.
  std::size_t phases_done = 0;
  std::size_t steps_done = 0;  // in the next phase

  /// Empties it for another call, but keeps the memory of its steps.
  void clear() {
    phases.clear();
    phases_done = steps_done = 0;
    slice_rows = 0;
    temporaries.clear();
    spaces.clear();
    named.clear();
  }
  phase& add_phase(bool is_simultaneous) {
    phase& added = phases.next();
    added.is_simultaneous = is_simultaneous;
    added.steps.clear();
    return added;
  }
  std::span<step> main_steps() { return phases[main_phase].steps; }

  /// Visits the steps that have not been planned.
  template <class Visit>
  void for_each_step_left(Visit visit) {
    for (std::size_t i = phases_done; i < phases.size(); ++i) {
      for (step& each : std::span(phases[i].steps).subspan(i == phases_done ? steps_done : 0))
        visit(each);
    }
  }
  template <class Visit>
  void for_each_request(Visit visit) {
    for (phase& within : phases) {
      for (step& each : within.steps) std::ranges::for_each(each.requests, visit);
    }
  }
  /// For work that is lowered after its call has returned.
  void set_section(const section::pointer& within) {
    for_each_step_left([&](step& each) { each.within = within; });
  }
  /// Copies the composites and extensions that its requests have borrowed.
  void own_spaces() {
    for_each_request([this](request& each) {
      if (each.space == nullptr) return;
      if (spaces.empty() || spaces.back() != *each.space) spaces.push_back(*each.space);
      each.space = &spaces.back();
      if (each.owners != nullptr) owners.push_back(each.owners->shared_from_this());
    });
  }
};

}  // namespace placid::detail
