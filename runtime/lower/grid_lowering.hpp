// Lowers a loop over a grid, or one with relative regions or reductions, to phases of steps.
#pragma once

#include "lower/split_call.hpp"

namespace placid::detail {

class grid_lowering {
public:
  /// `checks_kernels` is observation::check.
  grid_lowering(step_builder& builder, bool checks_kernels)
      : builder_(builder), checks_kernels_(checks_kernels), split_{builder} {}

  /// The builder has begun the call. Throws as the builder does, or what a user's function throws.
  /// A loop whose data does not fit is cut evenly, if it can be.
  [[gnu::noinline]] work& lower(const call_view& call);
  /// The main steps are the slices, in order. They are not compared with the budgets.
  work& lower_slices(const call_view& call, const loop_cut& cut);
  /// What the last call was divided into.
  split_call& last_split() { return split_; }
  std::span<const placed_part> parts_of(const call_view& call) {
    split_.divide(call);
    return split_.parts;
  }

private:
  work& lower_parts();
  [[gnu::cold]] work& lower_too_large(const call_view& call);
  void classify(access_use& use);
  void add_iteration_list();
  void lower_part(std::size_t which);
  void add_access(split_access& each, std::size_t which, resolved_place affine);
  void add_relative(const access_use& use, std::size_t which, resolved_place where);
  void share_scratch(split_access& each, std::size_t which, request& made);
  void add_iterations(std::size_t which);
  void add_step(std::size_t which, const region& range, int priority);
  void add_named_cells(step& made, std::size_t access, std::size_t which);

  step_builder& builder_;
  const bool checks_kernels_;
  split_call split_;
  step whole_part_;  // its edges and its interior are made from it
  bool scatters_ = false;
  bool reduces_ = false;
  array_state* iteration_list_ = nullptr;  // a temporary, if a function has dealt the iterations
};

}  // namespace placid::detail
