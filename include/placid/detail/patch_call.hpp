// Collects the arguments of a parallel_for over a list of boxes, and gives its body its forms.
#pragma once

#include <placid/detail/loop_call.hpp>
#include <placid/detail/patch_loop.hpp>
#include <vector>

namespace placid {
class runtime;
}

namespace placid::detail {

/// Throws usage_error if a box is too large.
std::shared_ptr<const patch_list> make_patch_list(std::vector<region> boxes, int rank);
/// `call` has the user's own accesses, and no range yet.
void submit_patches(runtime& owner, const call_view& call, const patch_list& patches);

template <class Argument>
inline constexpr int patch_rank = 0;

template <int N>
inline constexpr int patch_rank<std::vector<box<N>>> = N;

template <class... Arguments>
inline constexpr int patch_list_count =
    (0 + ... + int{patch_rank<std::remove_cvref_t<Arguments>> > 0});

/// For plain accesses. The library makes a list of each, as for_patch() takes it.
template <class View>
struct patch_slot : view_slot<View> {
  using given_type = std::span<const View>;
};

template <class Argument>
auto patch_slots_for(const Argument& argument) {
  return slots_for(argument);
}

template <class T, int N>
  requires(!std::is_void_v<T>)
std::tuple<patch_slot<view<T, N>>> patch_slots_for(const data_access<T, N>& /*access*/) {
  return {};
}

template <class T, int N>
  requires(!std::is_void_v<T>)
std::tuple<patch_slot<view<T, N>>> patch_slots_for(const std::vector<data_access<T, N>>& /*list*/) {
  return {};
}

template <bool ForGpus, int N, class Body, class... Given>
const task_forms& forms_of_patch_loop() {
  static std::atomic<float> iteration_cost{0};
  static const task_forms forms = [] {
    task_forms made = basic_loop_forms<2, patched<Body>>(iteration_cost);
    made.host = &host_patch_loop<N, Body, Given...>::run;
#ifdef __CUDACC__
    made.device = &launch_loop_over_patches<N, Body, Given...>;
#endif
    return made;
  }();
  return forms;
}

template <std::size_t Capacity>
class patch_call_builder : public call_builder<Capacity> {
public:
  using call_builder<Capacity>::add;
  template <int N>
  void add(const std::vector<box<N>>& boxes) {
    std::vector<region> erased;
    erased.reserve(boxes.size());
    for (const box<N>& each : boxes) erased.push_back(to_region(each));
    patches = make_patch_list(std::move(erased), N);
  }

  std::shared_ptr<const patch_list> patches;
};

/// The first slot is that of the patch's number.
template <bool ForGpus, int N, std::size_t Capacity, class Body, class... Slots>
void store_loop(patch_call_builder<Capacity>& call, Body body,
                const std::tuple<view_slot<patch_number>, Slots...>& /*slots*/, runtime* owner) {
  stored_loop<2, patched<Body>> loop{{}, false, 1, {call.patches, std::move(body)}};
  const task_forms& forms = forms_of_patch_loop<ForGpus, N, Body, typename Slots::given_type...>();
  submit_patches(*owner, call.finish(forms, &loop), *call.patches);
}

template <bool ForGpus, int N, class Call, class Body, class... Slots>
void submit_patch_loop(runtime& owner, Call& call, Body body, const std::tuple<Slots...>& slots) {
  static_assert(std::is_copy_constructible_v<Body>,
                "a loop over patches needs a body that can be copied");
  if constexpr (suits_loop<N, Body, std::tuple<Slots...>, const index_t>) {
    using wrapped =
        patch_first<Body, std::make_index_sequence<N>, typename Slots::argument_type...>;
    submit_with_slots<ForGpus, N>(call, wrapped{std::move(body)},
                                  std::tuple_cat(std::tuple<view_slot<patch_number>>{}, slots),
                                  &owner);
  }
}

}  // namespace placid::detail
