// Wraps a loop's body as its accesses and its partitioner require, and submits it.
#pragma once

#include <placid/detail/combining_forms.hpp>
#include <placid/detail/loop_forms.hpp>
#include <placid/detail/loop_signature.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace placid::detail {

/// Whether the parts of this loop are run as lists of iterations, and not as boxes.
bool is_scattered(const call_view& call);

/// `submit` is called with the finished call_view.
template <bool ForGpus, int N, std::size_t Capacity, class Body, class... Slots, class Submit>
void store_loop(call_builder<Capacity>& call, Body body, const std::tuple<Slots...>& /*slots*/,
                Submit submit) {
  stored_loop<N, Body> loop{to_box<N>(call.so_far().range),
                            ForGpus && may_alias(call.so_far().arguments), 1, std::move(body)};
  submit(call.finish(forms_of_loop<ForGpus, N, Body>(view_types<typename Slots::view_type...>{}),
                     &loop));
}

template <bool ForGpus, int N, class Call, class Body, class... Slots, class Submit>
void submit_with_slots(Call& call, Body body, const std::tuple<Slots...>& slots, Submit submit) {
  if constexpr ((is_reduction_slot<Slots> || ...)) {
    store_loop<ForGpus, N>(
        call, make_reducing<N>(std::move(body), slots, std::index_sequence_for<Slots...>{}), slots,
        submit);
  } else {
    store_loop<ForGpus, N>(call, std::move(body), slots, submit);
  }
}

template <bool ForGpus, int N, bool MayScatter, class Call, class Body, class... Slots,
          class Submit>
void submit_loop(Call& call, Body body, const std::tuple<Slots...>& slots, Submit submit) {
  call.make_loop(N);
  if constexpr (MayScatter) {
    if (is_scattered(call.so_far())) {
      using listed = scattered<Body, std::make_index_sequence<N>, typename Slots::argument_type...>;
      return submit_with_slots<ForGpus, 1>(
          call, listed{std::move(body)},
          std::tuple_cat(slots, std::tuple<view_slot<view<const index_t>>>{}), submit);
    }
  }
  submit_with_slots<ForGpus, N>(call, std::move(body), slots, submit);
}

/// Gives the body of a task over a grid its piece, after the stream.
template <int N, class Body, class... Views>
struct with_piece {
  Body body;
  box<N> part{};

  static constexpr bool on_host = std::is_invocable_v<Body&, box<N>, Views&...>;
  static constexpr bool on_device() {
    if constexpr (on_host) {
      return false;
    } else {
      return std::is_invocable_v<Body&, stream&, box<N>, Views&...>;
    }
  }

  void operator()(Views&... views)
    requires on_host
  {
    body(box<N>(part), views...);
  }
  void operator()(stream order, Views&... views)
    requires(on_device())
  {
    body(order, box<N>(part), views...);
  }
};

template <int N, class Body, class... Views>
inline constexpr bool only_launches<with_piece<N, Body, Views...>> = only_launches<Body>;

template <int N, class Body, class... Views>
void give_part(with_piece<N, Body, Views...>& body, const loop_part& part) {
  body.part = to_box<N>(part.range);
}

template <class DeviceBody, class HostBody>
void give_part(either<DeviceBody, HostBody>& body, const loop_part& part) {
  give_part(body.device, part);
  give_part(body.host, part);
}

template <int N, class Body, class... Views>
concept takes_piece = N > 0 && (with_piece<N, Body, Views...>::on_host ||
                                with_piece<N, Body, Views...>::on_device());

/// N is the rank of the task's box, or -1 if it has none.
template <int N, class Body, class... Views>
auto offer_piece(Body body, view_types<Views...> views) {
  if constexpr (is_either<Body>) {
    return either{offer_piece<N>(std::move(body.device), views),
                  offer_piece<N>(std::move(body.host), views)};
  } else if constexpr (takes_piece<N, Body, Views...>) {
    return with_piece<N, Body, Views...>{std::move(body)};
  } else {
    return body;
  }
}

template <class Body, class Views>
const task_forms& forms_of_grid_task(Views views) {
  static_assert(std::is_copy_constructible_v<Body>,
                "each place of a grid needs a copy of the body");
  static const task_forms forms = [views] {
    task_forms made = forms_of_task<Body>(views);
    made.make_part = [](void* to, const void* from, const loop_part& part) {
      give_part(*new (to) Body(*static_cast<const Body*>(from)), part);
    };
    return made;
  }();
  return forms;
}

}  // namespace placid::detail
