// A loop's body together with the values that it reduces into.
#pragma once

#include <cstddef>
#include <placid/detail/host_loop.hpp>
#include <placid/detail/loop_part.hpp>
#include <placid/macros.hpp>
#include <placid/view.hpp>
#include <tuple>
#include <utility>

namespace placid::detail {

// There is a slot for each of the body's arguments after the indices. The library gives the loop a
// `given_type`, which becomes a `view_type` for one patch or team, and then the `argument_type`.

template <class View>
struct view_slot {
  using given_type = View;
  using view_type = View;
  using argument_type = View;

  PLACID_FUNCTION static View& argument(View& cells) { return cells; }
  template <class Finish>
  PLACID_FUNCTION void finish(Finish& /*with*/, View& /*cells*/) {}
};

/// Its view has a cell for each share of the loop: a block of a kernel, or a stretch on the host.
template <class T, class Operator>
struct reduction_slot {
  using given_type = view<T>;
  using view_type = view<T>;
  using argument_type = T&;

  Operator combine;
  T value;  // at first the identity

  PLACID_FUNCTION T& argument(view_type& /*results*/) { return value; }
  template <class Finish>
  PLACID_FUNCTION void finish(Finish& with, view_type& results) {
    with(combine, value, results);
  }
};

template <class Slot>
inline constexpr bool is_reduction_slot = false;

template <class T, class Operator>
inline constexpr bool is_reduction_slot<reduction_slot<T, Operator>> = true;

template <std::size_t K, class Slot>
struct numbered {
  using view_type = typename Slot::view_type;
  Slot slot;
};

/// Each thread works on its own copy, and then calls finish().
template <class Body, class Dimensions, class... Slots>
struct reducing;

template <class Body, std::size_t... D, class... Slots>
struct reducing<Body, std::index_sequence<D...>, Slots...> : Slots... {
  Body body;

  PLACID_INLINES_BODY PLACID_FUNCTION void operator()(index_for<D>... at,
                                                      typename Slots::view_type... views) {
    body(at..., static_cast<Slots&>(*this).slot.argument(views)...);
  }

  /// Calls with(operator, value, results) for each reduction.
  template <class Finish>
  PLACID_FUNCTION void finish(Finish with, typename Slots::view_type&... views) {
    (static_cast<Slots&>(*this).slot.finish(with, views), ...);
  }
};

template <class... Parameters>
inline constexpr bool carries_state<reducing<Parameters...>> = true;

template <class Body, class... Rest>
inline constexpr bool holds_only_values<reducing<Body, Rest...>> = holds_only_values<Body>;

template <class... Parameters>
void give_part(reducing<Parameters...>& wrapper, const loop_part& part) {
  give_part(wrapper.body, part);
}

template <class... Parameters>
std::span<const std::byte> captures_of(const reducing<Parameters...>& wrapper) {
  return captures_of(wrapper.body);
}

template <int N, class Body, class... Slots, std::size_t... K>
auto make_reducing(Body body, const std::tuple<Slots...>& slots,
                   std::index_sequence<K...> /*all*/) {
  return reducing<Body, std::make_index_sequence<N>, numbered<K, Slots>...>{{std::get<K>(slots)}...,
                                                                            std::move(body)};
}

/// The body of the loop that reduces the results of another's shares.
template <class T, class Operator>
struct fold {
  Operator combine;

  PLACID_FUNCTION void operator()(index_t i, view<const T> results, T& total) {
    total = combine(total, results.data()[i]);
  }
};

struct store_result {
  index_t share;

  template <class Operator, class T>
  PLACID_FUNCTION void operator()(Operator& /*combine*/, T& value, view<T>& results) const {
    results.data()[share] = value;
  }
};

/// Runs shares [first, last). Their bounds depend on nothing but the part, and so do the results.
template <int N, class Body, class... Views>
void reduce_on_host(void* stored, const std::byte* packed, index_t first, index_t last) {
  const auto& loop = *static_cast<stored_loop<N, Body>*>(stored);
  auto views = unpack_views<Views...>(packed);
  for (index_t share = first; share < last; ++share) {
    Body body = loop.body;
    const auto run = [&](Views&... each) {
      const index_t begin = loop.start_of(share);
      const index_t end = loop.start_of(share + 1);
      if (begin < end) run_in_layout(body, loop.range, begin, end, each...);
      body.finish(store_result{share}, each...);
    };
    std::apply(run, views);
  }
}

}  // namespace placid::detail
