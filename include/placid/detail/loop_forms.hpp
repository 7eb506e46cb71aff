// The forms of loops: always one for the host, and under nvcc one for GPUs.
#pragma once

#include <atomic>
#include <placid/detail/host_loop.hpp>
#include <placid/detail/reducing.hpp>
#include <placid/detail/task_forms.hpp>
#include <span>

#ifdef __CUDACC__
#include <placid/detail/device_list_loop.cuh>
#include <placid/detail/device_loop.cuh>
#include <placid/detail/device_reduction.cuh>
#endif

namespace placid::detail {

/// A template argument of everything that differs between the compilers, so that the linker never
/// takes a host-only loop for one with a kernel.
#ifdef __CUDACC__
inline constexpr bool compiled_for_gpus = true;
#else
inline constexpr bool compiled_for_gpus = false;
#endif

/// Whether an array is named twice, and written.
bool may_alias(std::span<const argument> arguments);

template <int N, class Body>
void copy_loop_for_part(void* to, const void* from, const loop_part& part) {
  auto& loop = *new (to) stored_loop<N, Body>(*static_cast<const stored_loop<N, Body>*>(from));
  loop.range = to_box<N>(part.range);
  loop.shares = part.shares;
  give_part(loop.body, part);
}

/// What all loops have, but not yet a way to run.
template <int N, class Body>
task_forms basic_loop_forms(std::atomic<float>& iteration_cost) {
  task_forms made = storage_forms<stored_loop<N, Body>>();
  if constexpr (std::is_copy_constructible_v<Body>) made.make_part = &copy_loop_for_part<N, Body>;
  made.portable = true;
  made.replay = replay_form::launches;
  made.iteration_cost = &iteration_cost;
  return made;
}

template <bool ForGpus, int N, class Body, class... Views>
task_forms make_loop_forms(std::atomic<float>& iteration_cost) {
  constexpr bool has_lists = (is_view_list<Views> || ...);
  task_forms made = basic_loop_forms<N, Body>(iteration_cost);
  if constexpr (carries_state<Body>) {
    made.host = &reduce_on_host<N, Body, Views...>;
  } else {
    made.host = &run_loop_on_host<N, Body, Views...>;
    made.has_plain_body = holds_only_values<Body> && !has_lists;
  }
#ifdef __CUDACC__
  if constexpr (has_lists) {
    made.device = &launch_loop_with_lists<N, Body, Views...>;
  } else if constexpr (carries_state<Body>) {
    made.device = &device_reduction<N, Body, Views...>::run;
  } else {
    made.device = &device_loop<N, Body, Views...>::run;
  }
#endif
  made.captures = [](const void* stored) {
    return captures_of(static_cast<const stored_loop<N, Body>*>(stored)->body);
  };
  return made;
}

template <bool ForGpus, int N, class Body, class... Views>
const task_forms& forms_of_loop(view_types<Views...> /*views*/) {
  static std::atomic<float> iteration_cost{0};
  static const task_forms forms = make_loop_forms<ForGpus, N, Body, Views...>(iteration_cost);
  return forms;
}

}  // namespace placid::detail
