// Checks a call and turns it into work for the planner, without touching any copy.
#pragma once

#include "lower/copy_lowering.hpp"
#include "lower/grid_lowering.hpp"

namespace placid::detail {

/// Used only under the engine's lock. A refused call has changed nothing, since only
/// call_checks::commit changes the arrays. What it returns is valid until the next call.
class lowering {
public:
  lowering(const engine& owner, const topology& machine, const executor& runner, adoptions& adopted,
           row_lists& lists, bool has_allocators, bool wants_checks)
      : builder(owner, machine, runner, adopted, lists, has_allocators),
        grids_(builder, wants_checks) {}

  /// Throws usage_error, out_of_memory, or what a user's function throws.
  work& lower(const call_view& call, check_mode mode = {});
  /// The parts of a split call, after the checks that concern it as a whole. It counts as no call.
  std::span<const placed_part> parts_of(const call_view& call);
  /// Another cut of a loop that has passed its checks, as for grid_lowering::lower_slices.
  work& lower_slices(const call_view& call, const loop_cut& cut);
  /// What lower() divided its call into, if that was split.
  split_call& last_split() { return grids_.last_split(); }
  /// `own` is this same acquire's guard, or null if it only reads a value at the host.
  step& lower_acquire(const access_data& access, const guard_state* own, check_mode mode = {});
  /// The checks for a call outside call_kind that changes a whole array, such as a resize.
  void check_change(const char* verb, const array_handle* array);

  step_builder builder;

private:
  step& begin_only_step(const call_view& call, step::action kind);
  void lower_plain(const call_view& call);
  [[gnu::noinline]] void add_elsewhere(const call_view& call, const access_data& access,
                                       resolved_place affine);
  resolved_place place_of(const call_view& call, const access_data& access,
                          resolved_place otherwise);
  resolved_place run_beside(const call_view& call, const access_data& access);
  [[nodiscard]] bool may_divide(const access_data& written) const;
  [[nodiscard]] bool may_choose_places(const access_data& written) const {
    return written.place.is_affine() && may_divide(written);
  }
  [[gnu::noinline]] work& lower_fill(const call_view& call, const access_data& to);
  [[gnu::noinline]] work& lower_copy(const call_view& call, const access_data& from,
                                     const access_data& to);
  [[gnu::noinline]] void lower_prefetch(const call_view& call, const access_data& access);
  [[gnu::noinline]] void lower_migration(const call_view& call, const access_data& all);
  [[gnu::noinline]] void lower_discard(const call_view& call, const access_data& all);
  [[gnu::noinline]] void lower_drop(const call_view& call, const access_data& all);

  work plain_;  // for a call of one step
  grid_lowering grids_;
  copy_lowering copies_{builder};
  data_place affine_;  // of a task at an extension
};

}  // namespace placid::detail
