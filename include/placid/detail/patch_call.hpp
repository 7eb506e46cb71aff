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

/// For a list of accesses, of which each iteration gets its own patch's.
template <class View>
struct patch_slot : view_slot<View> {};

template <class Slot>
Slot for_patches(const Slot& slot) {
  return slot;
}

template <class View>
patch_slot<View> for_patches(const view_slot<std::span<const View>>& /*slot*/) {
  return {};
}

/// What the library packs for a slot.
template <class Slot>
struct packed_for {
  using type = typename Slot::view_type;
};

template <class View>
struct packed_for<patch_slot<View>> {
  using type = std::span<const View>;
};

template <bool ForGpus, int N, class Body, class... Given>
const task_forms& forms_of_patch_loop() {
  static std::atomic<float> iteration_cost{0};
  static const task_forms forms = [] {
    task_forms made = basic_loop_forms<2, patched<Body>>(iteration_cost);
    made.host = &host_patch_loop<N, Body, Given...>::run;
#ifdef __CUDACC__
    made.device = &device_patch_loop<N, Body, Given...>::run;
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
  const task_forms& forms =
      forms_of_patch_loop<ForGpus, N, Body, typename packed_for<Slots>::type...>();
  submit_patches(*owner, call.finish(forms, &loop), *call.patches);
}

template <bool ForGpus, int N, class Call, class Body, class... Slots>
void submit_with_patch_slots(runtime& owner, Call& call, Body body, const Slots&... slots) {
  static_assert(std::is_copy_constructible_v<Body>,
                "a loop over patches needs a body that can be copied");
  if constexpr (suits_loop<N, Body, std::tuple<Slots...>, const index_t>) {
    using wrapped =
        patch_first<Body, std::make_index_sequence<N>, typename Slots::argument_type...>;
    submit_with_slots<ForGpus, N>(call, wrapped{std::move(body)},
                                  std::tuple(view_slot<patch_number>{}, slots...), &owner);
  }
}

template <bool ForGpus, int N, class Call, class Body, class... Slots>
void submit_patch_loop(runtime& owner, Call& call, Body body, const std::tuple<Slots...>& slots) {
  std::apply(
      [&](const Slots&... each) {
        submit_with_patch_slots<ForGpus, N>(owner, call, std::move(body), for_patches(each)...);
      },
      slots);
}

}  // namespace placid::detail
