// The share of a loop that one place runs.
#pragma once

#include <cstddef>
#include <memory>
#include <placid/box.hpp>
#include <placid/detail/region.hpp>
#include <placid/macros.hpp>
#include <placid/view.hpp>
#include <span>
#include <type_traits>
#include <utility>

namespace placid::detail {

template <std::size_t>
using index_for = index_t;

/// Numbers the iterations of a part that is not a box, with the last dimension fastest. Along each
/// dimension the part is `count` indices, in tiles that start every `period` from `origin`, after
/// the first `skipped`.
struct index_map {
  struct axis {
    index_t count = 1;
    index_t origin = 0;
    index_t skipped = 0;
    index_t tile = 1;
    index_t period = 1;
  };

  axis axes[max_rank];
};

struct loop_part {
  region range;
  index_t shares = 1;        // of a loop that reduces: how many results it leaves
  index_map map{};           // of a scattered loop
  int listed_dimension = 0;  // of a loop that adds ghosts' sums to their rows
};

/// The number of a share's first iteration on the host.
constexpr index_t start_of_share(index_t share, index_t shares, index_t iterations) {
  const index_t longer = iterations % shares;
  return share * (iterations / shares) + (share < longer ? share : longer);
}

/// A checked loop calls it before an iteration. If it returns true, the loop is being watched for
/// races, and must call it before the next one too.
bool begin_watched_iteration(const region& range, int rank, bool is_reversed, index_t number);
/// Gives that iteration the indices that the user's body gets.
void name_watched_iteration(std::span<const index_t> given);

/// Runs a part that is not a box as a loop of rank 1. If the list that follows the body's own
/// arguments is not empty, it holds the numbers of the iterations.
template <class Body, class Dimensions, class... Arguments>
struct scattered;

template <class Body, std::size_t... D, class... Arguments>
struct scattered<Body, std::index_sequence<D...>, Arguments...> {
  Body body;
  index_map map{};

  PLACID_FUNCTION void operator()(index_t k, Arguments... arguments, view<const index_t> list) {
    constexpr int rank = sizeof...(D);
    index_t rest = list.data() != nullptr ? list.data()[k] : k;
    index_t at[rank];
    for (int d = rank - 1; d >= 0; --d) {
      const index_map::axis& along = map.axes[d];
      const index_t own = (d > 0 ? rest % along.count : rest) + along.skipped;
      if (d > 0) rest /= along.count;
      at[d] = along.origin + (along.tile == 1 ? own * along.period
                                              : own / along.tile * along.period + own % along.tile);
    }
#ifndef __CUDA_ARCH__
    if (is_checked_view(list)) name_watched_iteration(at);
#endif
    body(at[D]..., arguments...);
  }
};

/// Whether a body is a lambda that nvcc has wrapped. The wrapper ends with the address of a copy on
/// the heap, which only the host uses.
template <class Body>
inline constexpr bool has_host_copy =
#ifdef __CUDACC_EXTENDED_LAMBDA__
    __nv_is_extended_host_device_lambda_closure_type(Body);
#else
    false;
#endif

/// The bytes of the user's own body that its kernel can see. Each wrapper passes the question on.
template <class Body>
std::span<const std::byte> captures_of(const Body& body) {
  const std::size_t unseen = std::is_empty_v<Body> ? sizeof(Body)
                             : has_host_copy<Body> ? sizeof(void*)
                                                   : 0;
  return {reinterpret_cast<const std::byte*>(std::addressof(body)), sizeof(Body) - unseen};
}

template <class... Parameters>
std::span<const std::byte> captures_of(const scattered<Parameters...>& wrapper) {
  return captures_of(wrapper.body);
}

template <class Body>
void give_part(Body& /*body*/, const loop_part& /*part*/) {}

template <class... Parameters>
void give_part(scattered<Parameters...>& body, const loop_part& part) {
  body.map = part.map;
}

}  // namespace placid::detail
