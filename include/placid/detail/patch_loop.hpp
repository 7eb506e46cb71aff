// A loop over a list of boxes, and how the host runs it.
#pragma once

#include <memory>
#include <placid/detail/reducing.hpp>
#include <span>
#include <vector>

namespace placid::detail {

/// To the library this is a loop of rank 2, whose iteration (p, k) is the k-th of `fractions` equal
/// stretches of patch p. So places divide the patches, and the loop's size is about its work.
struct patch_list {
  std::vector<region> boxes;
  int rank;
  index_t fractions = 1;
};

template <class Body>
struct patched {
  std::shared_ptr<const patch_list> patches;
  Body body;
};

/// It passes through a loop's wrappers as one more view.
struct patch_number {
  index_t value = 0;
};

/// Moves the patch's number to the front of the user's arguments.
template <class Body, class Dimensions, class... Arguments>
struct patch_first;

template <class Body, std::size_t... D, class... Arguments>
struct patch_first<Body, std::index_sequence<D...>, Arguments...> {
  Body body;

  PLACID_INLINES_BODY PLACID_FUNCTION void operator()(index_for<D>... at, patch_number patch,
                                                      Arguments... arguments) {
    body(patch.value, at..., arguments...);
  }
};

template <class... Parameters>
std::span<const std::byte> captures_of(const patch_first<Parameters...>& wrapper) {
  return captures_of(wrapper.body);
}

/// A list has one view for each patch, or one for them all. So has a reduction or an accumulation.
template <class T, int N>
view<T, N> for_patch(const view<T, N>& cells, index_t /*patch*/) {
  return cells;
}

template <class View>
View for_patch(std::span<const View> list, index_t patch) {
  if (list.size() == 1) return list.front();
  return patch < std::ssize(list) ? list[static_cast<std::size_t>(patch)] : View();
}

/// Calls visit(patch, first fraction, end) for iterations [begin, end) of a part of such a loop.
template <class Visitor>
void for_each_patch(const box<2>& part, index_t begin, index_t end, Visitor visit) {
  const index_t fractions = part.extent(1);
  while (begin < end) {
    const index_t first = begin % fractions;
    const index_t last = first + end - begin < fractions ? first + end - begin : fractions;
    visit(part.lo[0] + begin / fractions, first, last);
    begin += last - first;
  }
}

template <int N, class Body, class... Given>
struct host_patch_loop {
  using stored = stored_loop<2, patched<Body>>;

  static void run_fractions(Body& body, const stored& loop, index_t begin, index_t end,
                            const Given&... given) {
    const patch_list& all = *loop.body.patches;
    for_each_patch(loop.range, begin, end, [&](index_t patch, index_t first, index_t last) {
      const box<N> cells = to_box<N>(all.boxes[static_cast<std::size_t>(patch)]);
      const index_t from = cells.size() * first / all.fractions;
      const index_t to = cells.size() * last / all.fractions;
      if (from < to)
        run_in_layout(body, cells, from, to, patch_number{patch}, for_patch(given, patch)...);
    });
  }

  /// For a loop that reduces, `begin` and `end` count shares.
  static void run_with(stored& loop, index_t begin, index_t end, const Given&... given) {
    if constexpr (carries_state<Body>) {
      for (index_t share = begin; share < end; ++share) {
        Body body = loop.body.body;
        run_fractions(body, loop, loop.start_of(share), loop.start_of(share + 1), given...);
        [&](auto... views) { body.finish(store_result{share}, views...); }(patch_number{},
                                                                           for_patch(given, 0)...);
      }
    } else {
      run_fractions(loop.body.body, loop, begin, end, given...);
    }
  }

  static void run(void* body, const std::byte* packed, index_t begin, index_t end) {
    std::apply(
        [&](const Given&... given) { run_with(*static_cast<stored*>(body), begin, end, given...); },
        unpack_views<Given...>(packed));
  }
};

}  // namespace placid::detail
