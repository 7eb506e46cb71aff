// Runs a stretch of a loop's iterations on the calling thread.
#pragma once

#include <climits>
#include <cstddef>
#include <new>
#include <placid/detail/arguments.hpp>
#include <placid/detail/loop_layout.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

// A plain build for x86-64 has only the narrow vectors of its first processors. The loops for unit
// strides get wide ones instead, and a processor that lacks those runs the loop for any strides.
#if defined(__x86_64__) && !defined(__AVX2__)
#define PLACID_WIDE_VECTORS __attribute__((target("avx2")))
#else
#define PLACID_WIDE_VECTORS
#endif

namespace placid::detail {

inline bool has_wide_vectors() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2");
#else
  return true;
#endif
}

/// Whether an iteration changes the body itself, for the next one to see.
template <class Body>
inline constexpr bool carries_state = false;

/// Whether a body has no reference or container in it, like one that is written for a GPU.
template <class Body>
inline constexpr bool holds_only_values =
    std::is_trivially_copyable_v<Body> && std::is_standard_layout_v<Body>;

/// False for a body that takes a view by a reference that is not const.
template <class Body, class... Views, std::size_t... D>
constexpr bool takes_temporaries(std::index_sequence<D...> /*dimensions*/) {
  return requires(Body& body) { body(static_cast<index_t>(D)..., Views()...); };
}

/// The view to pass to a body. If Unchecks, it is made unchecked right at the call, which shows the
/// compiler that inlining the body would drop its tests of indices.
template <bool Unchecks, class View>
[[gnu::always_inline]] inline decltype(auto) passed(View& cells) {
  if constexpr (Unchecks) {
    return view_tuning::unchecked(cells);
  } else {
    return cells;
  }
}

/// The innermost loop: `count` iterations from `at` along dimension Fastest. A body that takes its
/// indices as `int` is vectorised only if the Counter is one too.
template <class Counter, bool Unchecks, int Fastest, int N, class Body, std::size_t... D,
          class... Views>
PLACID_INLINES_BODY void run_line(Body& body, const point<N> at, index_t count,
                                  std::index_sequence<D...> /*dimensions*/, Views... views) {
  const auto first = static_cast<Counter>(at[Fastest]);
  const auto end = static_cast<Counter>(at[Fastest] + count);
  if constexpr (carries_state<Body>) {
    for (Counter i = first; i < end; ++i)
      body((D == Fastest ? index_t{i} : at[D])..., passed<Unchecks>(views)...);
  } else {
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#pragma GCC ivdep  // no iteration may read what another writes
#endif
    for (Counter i = first; i < end; ++i)
      body((D == Fastest ? index_t{i} : at[D])..., passed<Unchecks>(views)...);
  }
}

/// Iterations [begin, end), numbered with the first index fastest if Reversed, else the last.
template <bool Unchecks, loop_layout Layout, bool Reversed, int N, class Body, class... Views>
void run_stretch(Body& shared, const box<N> range, index_t begin, index_t end,
                 const Views&... views) {
  // A local copy of the captures cannot be changed by a store through a view.
  constexpr bool copies = std::is_trivially_copyable_v<Body> && sizeof(Body) <= 256;
  std::conditional_t<copies, Body, Body&> body = shared;
  const auto dimension = [](int speed) { return Reversed ? speed : N - 1 - speed; };
  using counter = std::conditional_t<Layout == loop_layout::mixed, index_t, int>;
  constexpr int fastest = Reversed ? 0 : N - 1;

  point<N> at;
  index_t rest = begin;
  for (int speed = 0; speed < N; ++speed) {
    const int d = dimension(speed);
    at[d] = range.lo[d] + rest % range.extent(d);
    rest /= range.extent(d);
  }
  constexpr int across = N == 1 ? 0 : Reversed ? 1 : N - 2;
  for (index_t left = end - begin; left > 0;) {
    const index_t in_line = range.hi[fastest] - at[fastest];
    const index_t count = in_line < left ? in_line : left;
    // Whole lines have a loop of their own, so that addresses just step from one to the next.
    index_t lines = N > 1 && count == range.extent(fastest) ? left / count : 1;
    if (lines > range.hi[across] - at[across]) lines = range.hi[across] - at[across];
    for (index_t line = 0; line < lines; ++line, ++at[across]) {
      run_line<counter, Unchecks, fastest>(body, at, count, std::make_index_sequence<N>{},
                                           view_tuning::tuned<Layout>(views)...);
    }
    left -= lines * count;
    at[fastest] = range.lo[fastest];
    for (int speed = 1; speed + 1 < N && at[dimension(speed)] == range.hi[dimension(speed)];
         ++speed) {
      at[dimension(speed)] = range.lo[dimension(speed)];
      ++at[dimension(speed + 1)];
    }
  }
  if constexpr (copies && carries_state<Body>) new (&shared) Body(body);
}

/// All that the body calls is inlined here, so that no test of an index is left.
template <bool Unchecks, loop_layout Layout, bool Reversed, int N, class Body, class... Views>
__attribute__((flatten)) void run_inlined(Body& body, const box<N>& range, index_t begin,
                                          index_t end, const Views&... views) {
  run_stretch<Unchecks, Layout, Reversed>(body, range, begin, end,
                                          view_tuning::unchecked(views)...);
}

/// The same with wide vectors, which give the same bits, since they bring no fused multiply-add.
template <bool Unchecks, loop_layout Layout, bool Reversed, int N, class Body, class... Views>
PLACID_WIDE_VECTORS __attribute__((flatten)) void run_wide(Body& body, const box<N>& range,
                                                           index_t begin, index_t end,
                                                           const Views&... views) {
  run_stretch<Unchecks, Layout, Reversed>(body, range, begin, end,
                                          view_tuning::unchecked(views)...);
}

/// A loop over a list, whose body has references, may well call a parser or a regular expression.
/// GCC would take minutes to inline all that, so there it decides itself how far to go.
template <loop_layout Layout, bool Reversed, int N, class Body, class... Views>
void run_unchecked(Body& body, const box<N>& range, index_t begin, index_t end,
                   const Views&... views) {
  constexpr bool unchecks = takes_temporaries<Body, Views...>(std::make_index_sequence<N>{});
  if constexpr (unchecks && N == 1 && !holds_only_values<Body>) {
    run_stretch<unchecks, Layout, Reversed>(body, range, begin, end, views...);
  } else if constexpr (Layout == loop_layout::mixed) {
    run_inlined<unchecks, Layout, Reversed>(body, range, begin, end, views...);
  } else {
    run_wide<unchecks, Layout, Reversed>(body, range, begin, end, views...);
  }
}

template <bool Reversed, int N, class Body, class... Views>
void run_checked_in_order(Body& body, const box<N>& range, index_t begin, index_t end,
                          const Views&... views) {
  while (begin < end) {
    const bool is_watched = begin_watched_iteration(to_region(range), N, Reversed, begin);
    const index_t stop = is_watched ? begin + 1 : end;
    run_stretch<false, loop_layout::mixed, Reversed>(body, range, begin, stop, views...);
    begin = stop;
  }
}

template <int N, class Body, class... Views>
void run_checked(Body& body, const box<N>& range, index_t begin, index_t end,
                 const Views&... views) {
  if constexpr (N > 1) {
    if (first_index_is_fastest(views...))
      return run_checked_in_order<true>(body, range, begin, end, views...);
  }
  run_checked_in_order<false>(body, range, begin, end, views...);
}

/// Whether an `int` can count along the first dimension and along the last.
template <int N>
bool has_small_ends(const box<N>& range) {
  const auto fits = [&](int d) { return range.lo[d] >= INT_MIN && range.hi[d] <= INT_MAX; };
  return fits(0) && fits(N - 1);
}

template <int N, class Body, class... Views>
void run_in_layout(Body& body, const box<N>& range, index_t begin, index_t end,
                   const Views&... views) {
  if ((view_tuning::is_checked(views) || ...))
    return run_checked(body, range, begin, end, views...);
  const loop_layout layout =
      has_wide_vectors() && has_small_ends(range) ? layout_of(views...) : loop_layout::mixed;
  if (layout == loop_layout::rows) {
    return run_unchecked<loop_layout::rows, false>(body, range, begin, end, views...);
  }
  if constexpr (N > 1) {
    if (layout == loop_layout::columns) {
      return run_unchecked<loop_layout::columns, true>(body, range, begin, end, views...);
    }
    if (first_index_is_fastest(views...)) {
      return run_unchecked<loop_layout::mixed, true>(body, range, begin, end, views...);
    }
  }
  run_unchecked<loop_layout::mixed, false>(body, range, begin, end, views...);
}

template <int N, class Body, class... Views>
void run_loop_on_host(void* stored, const std::byte* packed, index_t begin, index_t end) {
  auto& loop = *static_cast<stored_loop<N, Body>*>(stored);
  std::apply(
      [&](const Views&... views) { run_in_layout(loop.body, loop.range, begin, end, views...); },
      unpack_views<Views...>(packed));
}

}  // namespace placid::detail
