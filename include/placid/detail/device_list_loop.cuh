// The kernel that runs a loop with lists of views or of boxes. Only nvcc reads this file.
#pragma once

#include <cstring>
#include <placid/detail/device_reduction.cuh>
#include <placid/detail/patch_loop.hpp>

namespace placid::detail {

/// The lists travel among the kernel's arguments, so that a graph has them too. Each kilobyte
/// slows a launch, so short lists get a table that is short too.
template <std::size_t Bytes>
struct alignas(index_t) view_table {
  std::byte bytes[Bytes];
};
inline constexpr std::size_t short_table_bytes = 2048;
inline constexpr std::size_t long_table_bytes = 30720;

/// A table begins with these. A *chunk* is the iterations of one box that a block runs at once.
template <int N>
struct table_box {
  box<N> cells;
  index_t patch;
  index_t first_chunk;
};

struct table_tile {
  index_t chunks = 0;
  int boxes = 0;
  int steps = 1;           // the iterations of a chunk that each thread runs
  bool reversed = false;   // the first index varies fastest
  bool continues = false;  // an earlier launch has left results of the same reductions
};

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

struct add_block_result {
  bool continues;

  template <class Operator, class T>
  PLACID_FUNCTION void operator()([[maybe_unused]] Operator& combine, [[maybe_unused]] T& value,
                                  [[maybe_unused]] view<T>& results) const {
#ifdef __CUDA_ARCH__
    if (continues && threadIdx.x == 0) value = combine(results.data()[blockIdx.x], value);
    store_block_result<loop_block_threads>{threadIdx.x}(combine, value, results);
#endif
  }
};

template <class Index, int N, class Body, class... Views>
__device__ __forceinline__ void run_chunk(const table_tile& tile, const box<N>& cells, Index number,
                                          Body& body, Views... views) {
  const auto size = static_cast<Index>(cells.size());
  for (int step = 0; step < tile.steps && number < size; ++step, number += loop_block_threads) {
    index_t at[N];
    Index rest = number;
    for (int axis = 0; axis < N; ++axis) {
      const index_t first = tile.reversed ? cells.lo[axis] : cells.lo[N - 1 - axis];
      const index_t end = tile.reversed ? cells.hi[axis] : cells.hi[N - 1 - axis];
      const auto extent = static_cast<Index>(end - first);
      at[axis] = first + static_cast<index_t>(axis + 1 < N ? rest % extent : rest);
      rest /= extent;
    }
    run_iteration<N>(body, tile.reversed, at, std::make_index_sequence<N>{}, views...);
  }
}

/// Each block takes every chunk whose number is its own, modulo the number of blocks. `Index`
/// counts the cells of one box.
template <class Index, int N, std::size_t Bytes, class Body, class... Given>
__global__ void __launch_bounds__(loop_block_threads)
    list_loop(const __grid_constant__ view_table<Bytes> table, table_tile tile, Body body,
              Given... given) {
  const auto* const boxes = reinterpret_cast<const table_box<N>*>(table.bytes);
  for (index_t chunk = blockIdx.x; chunk < tile.chunks; chunk += gridDim.x) {
    int found = 0;
    for (int left = tile.boxes; left > 1; left -= left / 2)
      found += boxes[found + left / 2].first_chunk <= chunk ? left / 2 : 0;
    const table_box<N> own = boxes[found];
    const table_entry entry{table.bytes, found, own.patch};
    const index_t first = (chunk - own.first_chunk) * tile.steps * loop_block_threads;
    run_chunk(tile, own.cells, static_cast<Index>(first + threadIdx.x), body, entry.get(given)...);
  }
  if constexpr (carries_state<Body>) {
    const table_entry any{table.bytes, 0, 0};
    [&](auto... views) {
      body.finish(add_block_result{tile.continues}, views...);
    }(any.get(given)...);
  }
}

/// Fills tables, and launches the kernel for each.
template <class Index, int N, class Body>
class table_launcher {
public:
  /// `iterations` and `shares` are those of the whole loop.
  table_launcher(const Body& body, stream order, index_t iterations, index_t shares)
      : body_(body), order_(order), shares_(shares) {
    tile_.steps = iterations >= 1 << 20 && !carries_state<Body> ? 4 : 1;
  }

  [[nodiscard]] std::span<const table_box<N>> boxes() const {
    return {reinterpret_cast<const table_box<N>*>(table_.bytes),
            static_cast<std::size_t>(tile_.boxes)};
  }
  /// These come before any list.
  void add_box(const box<N>& cells, index_t patch) {
    append(table_box<N>{cells, patch, tile_.chunks});
    ++tile_.boxes;
    tile_.chunks += (cells.size() - 1) / (tile_.steps * loop_block_threads) + 1;
  }
  /// Returns its offset.
  template <class Item>
  std::size_t append(const Item& item) {
    std::memcpy(table_.bytes + used_, &item, sizeof item);
    return std::exchange(used_, used_ + sizeof item);
  }
  [[nodiscard]] std::size_t used() const { return used_; }

  /// Then the table is empty again.
  template <class... Given>
  void launch(bool reversed, Given... given) {
    tile_.reversed = reversed;
    used_ <= short_table_bytes ? launch_with<short_table_bytes>(given...)
                               : launch_with<long_table_bytes>(given...);
    tile_ = {.steps = tile_.steps, .continues = true};
    used_ = 0;
  }

private:
  template <std::size_t Bytes, class... Given>
  void launch_with(Given&... given) {
    static_assert((sizeof(Body) + ... + sizeof(Given)) <= 1920,
                  "the captures and single views of a loop with lists must fit in 1,920 bytes");
    static constexpr std::size_t sizes[] = {Bytes, sizeof(table_tile), sizeof(Body),
                                            sizeof(Given)...};
    static void* const handle = look_up_kernel(&list_loop<Index, N, Bytes, Body, Given...>);
    std::memset(table_.bytes + used_, 0, Bytes - used_);  // since graphs compare their arguments
    void* arguments[] = {table_.bytes, &tile_, body_.bytes, &given...};
    constexpr index_t most_blocks = 1 << 30;
    const index_t blocks = carries_state<Body>          ? shares_
                           : tile_.chunks < most_blocks ? tile_.chunks
                                                        : most_blocks;
    launch_described(order_, {handle,
                              {static_cast<unsigned>(blocks), 1, 1},
                              {loop_block_threads, 1, 1},
                              0,
                              arguments,
                              sizes});
  }

  view_table<long_table_bytes> table_;
  std::size_t used_ = 0;
  table_tile tile_;
  body_argument<Body> body_;
  stream order_;
  index_t shares_;
};

/// For a loop over one box, whose body gets whole lists.
template <int N, class Body, class... Given>
struct device_list_loop {
  using launcher = table_launcher<index_t, N, Body>;

  template <class T, int Rank>
  static view<T, Rank> put(launcher& /*into*/, const view<T, Rank>& cells) {
    return cells;
  }
  template <class View>
  static table_list<View> put(launcher& into, std::span<const View> list) {
    const table_list<View> made{into.used(), list.size()};
    for (const View& each : list) into.append(each);
    return made;
  }

  static void launch(stored_loop<N, Body>& loop, stream order, const Given&... given) {
    static_assert(most_listed_views * sizeof(view<char, max_rank>) + sizeof(table_box<N>) <=
                  long_table_bytes);
    launcher table(loop.body, order, loop.range.size(), loop.shares);
    if (!loop.range.empty()) table.add_box(loop.range, 0);
    table.launch(first_index_is_fastest(given...), put(table, given)...);
  }

  static void run(void* stored, const std::byte* packed, stream order) {
    auto& loop = *static_cast<stored_loop<N, Body>*>(stored);
    std::apply([&](const Given&... each) { launch(loop, order, each...); },
               unpack_views<Given...>(packed));
  }
};

/// For a loop over patches, whose body gets one view of each list.
template <int N, class Body, class... Given>
struct device_patch_loop {
  using launcher = table_launcher<unsigned, N, Body>;

  template <class T, int Rank>
  static view<T, Rank> put(launcher& /*into*/, const view<T, Rank>& cells) {
    return cells;
  }
  template <class View>
  static table_view_of_box<View> put(launcher& into, std::span<const View> list) {
    const table_view_of_box<View> made{into.used()};
    for (const table_box<N>& each : into.boxes()) into.append(for_patch(list, each.patch));
    return made;
  }

  static void launch(stored_loop<2, patched<Body>>& loop, stream order, const Given&... given) {
    constexpr std::size_t bytes_for_patch =
        (sizeof(table_box<N>) + ... + (is_view_list<Given> ? sizeof(for_patch(given, 0)) : 0));
    launcher table(loop.body.body, order, loop.range.size(), loop.shares);
    index_t patch = loop.range.lo[0];
    do {
      for (; patch < loop.range.hi[0] && table.boxes().size() < long_table_bytes / bytes_for_patch;
           ++patch) {
        const box<N> cells = to_box<N>(loop.body.patches->boxes[static_cast<std::size_t>(patch)]);
        if (!cells.empty()) table.add_box(cells, patch);
      }
      const index_t first = table.boxes().empty() ? 0 : table.boxes().front().patch;
      table.launch(first_index_is_fastest(for_patch(given, first)...), patch_number{},
                   put(table, given)...);
    } while (patch < loop.range.hi[0]);
  }

  static void run(void* stored, const std::byte* packed, stream order) {
    auto& loop = *static_cast<stored_loop<2, patched<Body>>*>(stored);
    std::apply([&](const Given&... each) { launch(loop, order, each...); },
               unpack_views<Given...>(packed));
  }
};

}  // namespace placid::detail
