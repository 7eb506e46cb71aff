// Tells, at compile time and in plain words, what is wrong with the parameters of a loop's body.
#pragma once

#include <cstddef>
#include <placid/detail/reducing.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace placid::detail {

/// Not an alias, which nvcc would replace before the pack is expanded.
template <std::size_t Dimension>
struct index_argument {
  using type = const index_t&;
};

template <class Body, class Dimensions, class Slots, class Positions, class... Team>
struct loop_signature;

template <class Body, std::size_t... D, class... Slots, std::size_t... K, class... Team>
struct loop_signature<Body, std::index_sequence<D...>, std::tuple<Slots...>,
                      std::index_sequence<K...>, Team...> {
  static constexpr bool is_callable =
      std::is_invocable_v<Body&, Team&..., typename index_argument<D>::type...,
                          typename Slots::argument_type&...>;

  /// A parameter that accepts a temporary cannot pass a result on. A generic body is not asked,
  /// since `auto&&` takes both.
  template <std::size_t At, class Slot>
  static constexpr bool loses_result() {
    if constexpr (is_reduction_slot<Slot> && requires { &Body::operator(); }) {
      return std::is_invocable_v<
          Body&, Team&..., typename index_argument<D>::type...,
          std::conditional_t<K == At, std::remove_reference_t<typename Slots::argument_type>,
                             typename Slots::argument_type&>...>;
    } else {
      return false;
    }
  }

  static constexpr bool check() {
    static_assert(is_callable,
                  "a loop's body takes an index_t for each dimension of its box, after the team or "
                  "the patch's number if it has one, then an argument "
                  "for each access: view<const T, N> for a read, view<T, N> for a write, T& for "
                  "reduce, and nothing for a token");
    static_assert(!(loses_result<K, Slots>() || ...),
                  "a loop's body must take a reduction's value as T&, or its result is lost");
    return is_callable;
  }
};

/// If not, compiling has failed, and the caller skips what would only add more errors.
template <int N, class Body, class Slots, class... Team>
inline constexpr bool suits_loop =
    loop_signature<Body, std::make_index_sequence<N>, std::remove_const_t<Slots>,
                   std::make_index_sequence<std::tuple_size_v<Slots>>, Team...>::check();

}  // namespace placid::detail
