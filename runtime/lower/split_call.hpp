// A call that is being divided into parts: the state that the stages of its lowering share.
#pragma once

#include "lower/ghost_sums.hpp"
#include "lower/loop_parts.hpp"
#include "lower/slices.hpp"
#include "lower/step_builder.hpp"
#include "lower/whole_call.hpp"
#include "plan/work.hpp"

namespace placid::detail {

/// How the parts of a call get one of its accesses.
struct split_access {
  enum class treatment : std::uint8_t {
    alike,      // every part has it as it stands
    relative,   // each part has its own cells
    shared,     // every part writes it, in one copy
    reduced,    // each part leaves results, which later steps fold
    collected,  // each part accumulates into a temporary, which later steps merge
    summed,     // the parts accumulate through via(): see ghost_sums
  };

  const access_use* use = nullptr;
  treatment way = treatment::alike;
  std::vector<array_state*> outputs{};  // by part: its temporary, if it has one
  array_state* results = nullptr;       // reduced: a cell for each part
  std::size_t in_join = 0;              // shared: which of the join's requests it is
  const ghost_sums* sums = nullptr;     // summed
};

/// One object serves every call of a runtime in turn, so that a steady loop allocates nothing.
struct split_call {
  /// Empties the work, checks the call as a whole, and lists its parts.
  void divide(const call_view& given) {
    lowered.clear();
    call = &given;
    places = given.place.is_grid() ? std::span(given.place.as_grid().places())
                                   : std::span(&given.place, 1);
    whole.check(builder.checks, given);
    parts.clear();
    uncut.clear();
    if (whole.rank > 0)
      return splitting(builder.checks, whole,
                       [&] { splitter.split(given, whole.range, whole.rank, parts); });
    for (std::size_t place = 0; place < places.size(); ++place) parts.push_back({place, {}});
  }

  /// After divide(): from now on, the parts are these slices.
  void cut(const loop_cut& into) {
    uncut.swap(parts);
    for (const auto& [part, rows] : into.slices) {
      region& range = parts.emplace_back(uncut[part]).part.range;
      range = with_rows(range, into.dimension, rows);
    }
  }
  [[nodiscard]] bool is_cut() const { return !uncut.empty(); }
  [[nodiscard]] std::span<const placed_part> uncut_parts() const {
    return is_cut() ? uncut : parts;
  }

  /// Of one of the places.
  place_id processor_of(std::size_t place) {
    data_place unused;
    return builder.places.resolve(places[place], *call->forms, unused).place.processor();
  }
  [[nodiscard]] const exec_place& place_of(std::size_t which) const {
    return places[parts[which].place];
  }
  step& add_step(std::size_t phase) { return lowered.phases[phase].steps.next(); }
  /// Begins a step at one of the places, and returns its affine memory.
  resolved_place begin_step(step& into, const exec_place& place) {
    builder.begin_step(into, call->priority);
    return builder.run_at(place, *call->forms,
                          place.has_extension() ? lowered.spaces.emplace_back() : affine);
  }
  /// Adds an empty view to the current step. It is for a body that takes a list of iterations or of
  /// rows as its last view, when there is no such list.
  void add_empty_list() const {
    step& to = builder.current();
    to.requests.emplace_back(nullptr, access_mode::scratch, region{{}, {}}, to.processor,
                             to.processor);
  }
  /// An array that lasts for this one call.
  array_state& make_temporary(const array_shape& shape, const label& name) {
    array_state& made = lowered.temporaries.emplace_back(shape, name);
    made.is_temporary = true;
    return made;
  }
  /// To the current step, at its processor unless a place is given.
  request& add_temporary(array_state& temporary, access_mode mode, const region& cells,
                         std::optional<place_id> place = {}) const {
    step& to = builder.current();
    request& made = to.requests.emplace_back(&temporary, mode, cells, place.value_or(to.processor),
                                             to.processor);
    made.bytes = temporary.shape.bytes_of(cells);
    return made;
  }

  step_builder& builder;
  work lowered{};
  const call_view* call = nullptr;
  whole_call whole{};
  loop_splitter splitter{};
  std::span<const exec_place> places{};
  std::vector<placed_part> parts{};
  std::vector<placed_part> uncut{};  // the parts, while `parts` has their slices
  recycling_vector<split_access> accesses{};
  std::list<ghost_sums> sums{};
  step join{};  // without requests, unless the parts share some
  data_place affine{};
};

/// The phases of a task or loop.
enum loop_phase : std::uint8_t { setup_phase, parts_phase, combining_phase };

/// shared_writes.cpp: gives the join a request for each shared access.
void lower_shared_writes(split_call& split);

// combining.cpp. The first two add to the current step, which is that of part `which`.

void add_reduction(split_call& split, split_access& each, std::size_t which, resolved_place affine);
void add_collection(split_call& split, split_access& each, std::size_t which,
                    resolved_place affine);
/// Begins a step that combines `range` at one of the places, and returns its affine memory.
resolved_place begin_combining(split_call& split, const split_access& each, const exec_place& place,
                               const region& range, index_t iterations);
/// The steps that follow the parts, for a reduced or collected access.
void lower_combining(split_call& split, split_access& each);

}  // namespace placid::detail
