// Runs a loop's iterations by teams. The wrappers for reductions and scattered parts take the team
// for one more view, so they serve team loops as they are.
#pragma once

#include <array>
#include <placid/detail/reducing.hpp>
#include <placid/detail/team_launch.hpp>

namespace placid::detail {

/// Moves the team to the front of the user's arguments.
template <class Body, class Dimensions, class... Arguments>
struct team_first;

template <class Body, std::size_t... D, class... Arguments>
struct team_first<Body, std::index_sequence<D...>, Arguments...> {
  Body body;

  PLACID_FUNCTION void operator()(index_for<D>... at, team member, Arguments... arguments) {
    body(member, at..., arguments...);
  }
};

template <class... Parameters>
std::span<const std::byte> captures_of(const team_first<Parameters...>& wrapper) {
  return captures_of(wrapper.body);
}

template <class Body, std::size_t Parts>
struct teamed {
  team_shape shape;
  std::array<shared_part, Parts> parts;
  Body body;
};

template <class Body, std::size_t Parts>
void give_part(teamed<Body, Parts>& wrapper, const loop_part& part) {
  give_part(wrapper.body, part);
}

/// It stands among a loop's views for a shared<T>, until there is a team.
template <class T>
struct shared_view {
  shared_part part;
  std::size_t number;
};

template <loop_layout Layout, class T>
PLACID_FUNCTION view<T> shown(const shared_view<T>& given, team_memory memory) {
  view<T> cells(reinterpret_cast<T*>(memory.base + given.part.offset), box<1>(0, given.part.count),
                point<1>(1));
#ifndef __CUDA_ARCH__
  if (Layout == loop_layout::mixed && memory.records != nullptr)
    view_tuning::tail_of(cells).set_record(memory.records + given.number, checker::host_code);
#endif
  return cells;
}

template <loop_layout Layout, class T, int N>
PLACID_FUNCTION view<T, N> shown(const view<T, N>& given, team_memory /*memory*/) {
  return view_tuning::tuned<Layout>(given);
}

/// Reads a team loop's views, and gives each shared part its place among them.
class team_view_reader {
public:
  team_view_reader(const std::byte* views, std::span<const shared_part> parts)
      : views_(views), parts_(parts) {}

  template <class T>
  shared_view<T> take(std::type_identity<shared_view<T>> /*which*/) {
    const std::size_t number = taken_++;
    return {parts_[number], number};
  }
  template <class T, int N>
  view<T, N> take(std::type_identity<view<T, N>> which) {
    const view<T, N> taken = views_.take(which);
    is_checked |= view_tuning::is_checked(taken);
    has_rows &= layout_of(taken) == loop_layout::rows;
    return taken;
  }

  // Of those taken so far.
  bool is_checked = false;
  bool has_rows = true;

private:
  view_reader views_;
  std::span<const shared_part> parts_;
  std::size_t taken_ = 0;
};

struct store_team_result {
  team member;
  index_t share;

  template <class Operator, class T>
  PLACID_FUNCTION void operator()(Operator& combine, T& value, view<T>& results) const {
    const T all = member.reduce(value, combine);
    if (member.rank() == 0) results.data()[share] = all;
  }
};

/// Iterations are numbered with the last dimension fastest.
template <class Body, std::size_t... D, class... Views>
PLACID_INLINES_BODY PLACID_FUNCTION void run_numbered(Body& body, const index_t* lo,
                                                      const index_t* extents, index_t number,
                                                      std::index_sequence<D...> /*dimensions*/,
                                                      team member, Views... views) {
  index_t at[sizeof...(D)];
  for (int d = sizeof...(D) - 1; d > 0; --d) {
    at[d] = lo[d] + number % extents[d];
    number /= extents[d];
  }
  at[0] = lo[0] + number;
  body(at[D]..., member, views...);
}

/// `Given` are the views, and a shared_view for each part.
template <int N, class Body, std::size_t Parts, class... Given>
struct host_team_loop {
  using stored = stored_loop<N, teamed<Body, Parts>>;

  template <class... Views>
  static void run_iterations(Body& body, const box<N>& range, index_t begin, index_t end,
                             team member, Views... views) {
    index_t lo[N];
    index_t extents[N];
    for (int d = 0; d < N; ++d) lo[d] = range.lo[d], extents[d] = range.extent(d);
    simulated_team* const threads = team_internals::threads_of(member);
    bool is_watched = (view_tuning::is_checked(views) || ...);
    for (index_t i = begin; i < end; ++i) {
      is_watched = is_watched && begin_watched_iteration(to_region(range), N, false, i);
      run_numbered(body, lo, extents, i, std::make_index_sequence<N>{}, member, views...);
      if (threads != nullptr) end_iteration(*threads);
    }
  }

  /// For a loop that reduces, `begin` and `end` count shares.
  template <class... Views>
  static void run_thread(stored& loop, index_t begin, index_t end, team member, Views... views) {
    if constexpr (carries_state<Body>) {
      for (index_t share = begin; share < end; ++share) {
        Body body = loop.body.body;
        run_iterations(body, loop.range, loop.start_of(share), loop.start_of(share + 1), member,
                       views...);
        body.finish(store_team_result{member, share}, member, views...);
      }
    } else {
      run_iterations(loop.body.body, loop.range, begin, end, member, views...);
    }
  }

  /// Here the compiler sees that the team has one thread, and that no index is checked.
  __attribute__((flatten)) static void run_alone(stored& loop, index_t begin, index_t end,
                                                 team_memory memory, const Given&... given) {
    run_thread(loop, begin, end, team_internals::make(0, 1),
               view_tuning::unchecked(shown<loop_layout::rows>(given, memory))...);
  }

  static void run(void* body, const std::byte* packed, index_t begin, index_t end) {
    stored& loop = *static_cast<stored*>(body);
    team_view_reader reader(packed, loop.body.parts);
    const std::tuple<Given...> all{reader.take(std::type_identity<Given>{})...};  // left to right
    run_team(loop.body.shape, loop.body.parts, reader.is_checked,
             [&](team member, team_memory memory) {
               const auto run_with = [&](const Given&... given) {
                 if (memory.records == nullptr && member.size() == 1 && reader.has_rows)
                   return run_alone(loop, begin, end, memory, given...);
                 run_thread(loop, begin, end, member, shown<loop_layout::mixed>(given, memory)...);
               };
               std::apply(run_with, all);
             });
  }
};

}  // namespace placid::detail
