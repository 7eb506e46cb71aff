// The kernel that runs a loop with lists of views or of boxes. Only nvcc reads this file.
#pragma once

#include <algorithm>
#include <climits>
#include <placid/detail/device_reduction.cuh>
#include <placid/detail/patch_loop.hpp>
#include <type_traits>
#include <vector>

namespace placid::detail {

/// The kernel reads a table in the device's memory, which has these and then the lists of views. A
/// *chunk* is the iterations of one box that a block runs at once. The axes are the box's
/// dimensions from fastest to slowest.
template <int N>
struct table_box {
  index_t first_chunk;
  index_t patch;
  index_t size;
  index_t lo[N];
  index_t extent[N];
  index_t step[N];  // from one of a thread's iterations to its next
};

struct table_tile {
  index_t chunks = 0;
  unsigned chunks_in_each = 0;  // 0 if the boxes differ in that, or if `chunks` needs 64 bits
  int boxes = 0;
  int steps = 1;     // the iterations of a chunk that each thread runs
  int reversed = 0;  // the first index varies fastest
};
static_assert(std::has_unique_object_representations_v<table_tile>,
              "graphs compare the bytes of their arguments, so there must be no padding");

// What the kernel gets in place of an argument that is in the table.
template <class View>
struct table_list {
  std::size_t offset;
  std::size_t count;
};
template <class View>
struct table_view_of_box {
  std::size_t offset;
};

/// Turns the kernel's arguments into those of the body, for one box.
struct table_entry {
  const std::byte* table;
  int number;
  index_t patch;

  template <class T, int N>
  __device__ view<T, N> get(const view<T, N>& cells) const {
    return cells;
  }
  __device__ patch_number get(patch_number /*unset*/) const { return {patch}; }
  template <class View>
  __device__ std::span<const View> get(table_list<View> list) const {
    return {reinterpret_cast<const View*>(table + list.offset), list.count};
  }
  template <class View>
  __device__ View get(table_view_of_box<View> list) const {
    return reinterpret_cast<const View*>(table + list.offset)[number];
  }
};

/// The number of the box that has this chunk.
template <int N>
__device__ __forceinline__ int find_box(const table_box<N>* boxes, const table_tile& tile,
                                        index_t chunk) {
  if (tile.chunks_in_each > 0)
    return static_cast<int>(static_cast<unsigned>(chunk) / tile.chunks_in_each);
  int found = 0;
  for (int left = tile.boxes; left > 1; left -= left / 2)
    found += boxes[found + left / 2].first_chunk <= chunk ? left / 2 : 0;
  return found;
}

/// Runs the calling thread's iterations of a chunk, of which `number` is the first. If the layout
/// is known they are unrolled, since a light body otherwise spends most of its time on addresses.
template <loop_layout Layout, class Index, int N, class Body, class... Views>
__device__ __forceinline__ void run_chunk(const table_tile& tile, const table_box<N> own,
                                          Index number, Body& body, Views... views) {
  constexpr bool is_tuned = Layout != loop_layout::mixed;
  const bool reversed = is_tuned ? Layout == loop_layout::columns : tile.reversed != 0;
  const auto size = static_cast<Index>(own.size);
  Index within[N];
  Index rest = number;
  for (int axis = 0; axis < N; ++axis) {
    within[axis] = axis + 1 < N ? rest % static_cast<Index>(own.extent[axis]) : rest;
    rest /= static_cast<Index>(own.extent[axis]);
  }
  const auto iterate = [&] {
    index_t at[N];
    for (int axis = 0; axis < N; ++axis) at[axis] = own.lo[axis] + within[axis];
    run_iteration<N>(body, reversed, at, std::make_index_sequence<N>{}, views...);
    number += loop_block_threads;
    bool carry = false;
    for (int axis = 0; axis < N; ++axis) {
      within[axis] += static_cast<Index>(own.step[axis]) + (carry ? 1 : 0);
      carry = axis + 1 < N && within[axis] >= static_cast<Index>(own.extent[axis]);
      if (carry) within[axis] -= static_cast<Index>(own.extent[axis]);
    }
  };
  await_earlier_kernel();
  int left = tile.steps;
  if constexpr (is_tuned) {
    constexpr int unroll = 4;
#pragma unroll 1
    for (; left >= unroll && number + (unroll - 1) * loop_block_threads < size; left -= unroll) {
#pragma unroll
      for (int step = 0; step < unroll; ++step) iterate();
    }
  }
#pragma unroll 1
  for (; left > 0 && number < size; --left) iterate();
}

/// Each block takes every chunk whose number is its own, modulo the number of blocks. `Index`
/// counts the cells of one box.
template <loop_layout Layout, class Index, int N, class Body, class... Given>
__global__ void __launch_bounds__(loop_block_threads)
    list_loop(const std::byte* __restrict__ table, table_tile tile, Body body, Given... given) {
  const auto* const boxes = reinterpret_cast<const table_box<N>*>(table);
  for (index_t chunk = blockIdx.x; chunk < tile.chunks; chunk += gridDim.x) {
    const int found = find_box(boxes, tile, chunk);
    const table_box<N>& own = boxes[found];
    const table_entry entry{table, found, own.patch};
    const index_t first = (chunk - own.first_chunk) * tile.steps * loop_block_threads;
    run_chunk<Layout>(tile, own, static_cast<Index>(first + threadIdx.x), body,
                      view_tuning::tuned<Layout>(entry.get(given))...);
  }
  if constexpr (carries_state<Body>) {
    await_earlier_kernel();
    const table_entry any{table, 0, 0};
    [&](auto... views) {
      body.finish(store_block_result<loop_block_threads>{threadIdx.x}, views...);
    }(any.get(given)...);
  }
}

/// Writes the table, and launches the kernel.
template <class Index, int N>
class table_launcher {
public:
  table_launcher(index_t iterations, bool reversed)
      : tile_{.steps = static_cast<int>(std::clamp<index_t>(iterations >> 18, 1, 8)),
              .reversed = reversed ? 1 : 0} {}

  /// These come before any list.
  void add_box(const box<N>& cells, index_t patch) {
    if (cells.empty()) return;
    table_box<N> made{tile_.chunks, patch, cells.size(), {}, {}, {}};
    index_t rest = loop_block_threads;
    for (int axis = 0; axis < N; ++axis) {
      const int d = tile_.reversed != 0 ? axis : N - 1 - axis;
      made.lo[axis] = cells.lo[d];
      made.extent[axis] = cells.extent(d);
      made.step[axis] = axis + 1 < N ? rest % cells.extent(d) : rest;
      rest /= cells.extent(d);
    }
    append(made);
    patches_.push_back(patch);
    const index_t chunks = (cells.size() - 1) / (tile_.steps * loop_block_threads) + 1;
    const bool is_like_the_others = tile_.boxes == 0 || chunks == tile_.chunks_in_each;
    tile_.chunks += chunks;
    tile_.chunks_in_each =
        is_like_the_others && tile_.chunks <= UINT_MAX ? static_cast<unsigned>(chunks) : 0;
    ++tile_.boxes;
  }

  /// The body gets whole lists.
  template <class Body, class... Given>
  void launch_whole(stream order, const Body& body, index_t shares, const Given&... given) {
    launch<loop_layout::mixed>(order, body, shares, add_whole(given)...);
  }

  /// The body gets its patch's number, and that patch's view from each list.
  template <class Body, class... Given>
  void launch_by_box(stream order, const Body& body, index_t shares, const Given&... given) {
    using enum loop_layout;
    if (suits<rows>(given...))
      return launch<rows>(order, body, shares, patch_number{}, add_by_box(given)...);
    if constexpr (N > 1) {
      if (suits<columns>(given...))
        return launch<columns>(order, body, shares, patch_number{}, add_by_box(given)...);
    }
    launch<mixed>(order, body, shares, patch_number{}, add_by_box(given)...);
  }

private:
  // These return what the kernel gets for an argument. A single view is passed as it is.
  template <class T, int Rank>
  view<T, Rank> add_whole(const view<T, Rank>& cells) {
    return cells;
  }
  template <class View>
  table_list<View> add_whole(std::span<const View> list) {
    const table_list<View> made{table_.size(), list.size()};
    for (const View& each : list) append(each);
    return made;
  }
  template <class T, int Rank>
  view<T, Rank> add_by_box(const view<T, Rank>& cells) {
    return cells;
  }
  template <class View>
  table_view_of_box<View> add_by_box(std::span<const View> list) {
    const table_view_of_box<View> made{table_.size()};
    for (const index_t patch : patches_) append(for_patch(list, patch));
    return made;
  }

  /// Whether the boxes are in that layout's order, and the views of each have its unit stride.
  template <loop_layout Layout, class... Given>
  [[nodiscard]] bool suits(const Given&... given) const {
    return (tile_.reversed != 0) == (Layout == loop_layout::columns) &&
           std::ranges::all_of(patches_, [&](index_t patch) {
             return (suits_layout<Layout>(for_patch(given, patch)) && ...);
           });
  }

  template <loop_layout Layout, class Body, class... Given>
  void launch(stream order, const Body& body, index_t shares, Given... given) {
    static constexpr std::size_t sizes[] = {sizeof(void*), sizeof(table_tile), sizeof(Body),
                                            sizeof(Given)...};
    static const kernel_entry entry =
        look_up_waiting_kernel(&list_loop<Layout, Index, N, Body, Given...>);
    body_argument<Body> own(body);
    void* arguments[] = {nullptr, &tile_, own.bytes, &given...};
    launch_list_loop(
        order, {entry, carries_state<Body> ? shares : tile_.chunks, table_, arguments, sizes});
  }

  template <class Item>
  void append(const Item& item) {
    const auto* const first = reinterpret_cast<const std::byte*>(&item);
    table_.insert(table_.end(), first, first + sizeof item);
  }

  table_tile tile_;
  std::vector<std::byte> table_;
  std::vector<index_t> patches_;  // of the boxes
};

/// For a loop over one box, whose body gets whole lists.
template <int N, class Body, class... Given>
void launch_loop_with_lists(void* stored, const std::byte* packed, stream order) {
  const auto& loop = *static_cast<stored_loop<N, Body>*>(stored);
  const auto launch = [&](const Given&... given) {
    table_launcher<index_t, N> table(loop.range.size(), first_index_is_fastest(given...));
    table.add_box(loop.range, 0);
    table.launch_whole(order, loop.body, loop.shares, given...);
  };
  std::apply(launch, unpack_views<Given...>(packed));
}

/// For a loop over patches, whose body gets one view of each list.
template <int N, class Body, class... Given>
void launch_loop_over_patches(void* stored, const std::byte* packed, stream order) {
  const auto& loop = *static_cast<stored_loop<2, patched<Body>>*>(stored);
  const std::span<const region> boxes = loop.body.patches->boxes;
  const index_t end = loop.range.hi[0];
  index_t first = loop.range.lo[0];
  while (first < end && to_box<N>(boxes[first]).empty()) ++first;
  const auto launch = [&](const Given&... given) {
    table_launcher<unsigned, N> table(loop.range.size(),
                                      first_index_is_fastest(for_patch(given, first)...));
    for (index_t patch = first; patch < end; ++patch) table.add_box(to_box<N>(boxes[patch]), patch);
    table.launch_by_box(order, loop.body.body, loop.shares, given...);
  };
  std::apply(launch, unpack_views<Given...>(packed));
}

}  // namespace placid::detail
