// runtime::redistribute.
#pragma once

#include <array>
#include <placid/detail/algorithms/destination_sort.hpp>
#include <placid/detail/algorithms/host_forms.hpp>
#include <placid/detail/algorithms/scan.hpp>
#include <span>
#include <vector>

namespace placid::detail {

/// Throws usage_error unless the caller may wait, and the offsets divide the cells among the
/// places.
void check_redistribution(const runtime& owner, std::span<const index_t> offsets,
                          const exec_place_grid& grid, const box<1>& cells);

/// Each place copies its elements into temporaries, in the order of their destinations. The host
/// reads where those start, which is its one wait. A task over the grid then fetches each place's
/// runs, and joins them. Only that task writes the arrays, so an error before it changes nothing.
template <bool ForGpus>
struct redistribute_algorithm {
  static constexpr const char* name = "redistribute";

  template <class Key, class... T>
  static std::vector<index_t> run(runtime& rt, const exec_place_grid& grid,
                                  const data_access<const Key>& keys,
                                  const data_access<T>&... arrays) {
    const sequence all(name, keys);
    const cuts even = cuts::balanced(all.size(), std::ssize(grid.places()));
    std::vector<index_t> offsets;
    for (index_t i = 0; i <= std::ssize(grid.places()); ++i)
      offsets.push_back(all.origin() + even.start(i));
    return run(rt, offsets, grid, keys, arrays...);
  }

  template <class Key, class... T>
  static std::vector<index_t> run(runtime& rt, const std::vector<index_t>& offsets,
                                  const exec_place_grid& grid, const data_access<const Key>& keys,
                                  const data_access<T>&... arrays) {
    static_assert(std::is_integral_v<Key>, "the keys of redistribute are integers");
    static_assert(sizeof...(T) > 0 && !(std::is_const_v<T> || ...),
                  "after its keys, redistribute takes one or more arrays with rw()");
    return submit(rt, offsets, grid.rank() == 1 ? grid : grid.reshape(grid.size()),
                  sequence(name, keys), sequence(name, arrays)...);
  }

private:
  /// For each place, where each destination's elements start.
  using start_table = std::vector<std::vector<index_t>>;

  /// One array's temporaries, for each place.
  template <class T>
  struct outboxes : std::vector<logical_data<T>> {
    [[nodiscard]] std::vector<data_access<const T>> read_by_destination(
        const start_table& starts) const {
      std::vector<data_access<const T>> all;
      for (const logical_data<T>& each : *this)
        all.push_back(each.read(between(starts[all.size()])));
      return all;
    }
  };

  static auto between(const std::vector<index_t>& starts) {
    return [starts](box<1> places) { return box<1>(starts[places.lo[0]], starts[places.hi[0]]); };
  }

  template <class Key, class... T>
  static std::vector<index_t> submit(runtime& rt, std::vector<index_t> offsets,
                                     const exec_place_grid& grid, const sequence<const Key>& keys,
                                     const sequence<T>&... arrays) {
    untyped_sequence::require_parallel(std::array<untyped_sequence, sizeof...(T)>{arrays...});
    (arrays.require_size_of(keys), ...);
    check_redistribution(rt, offsets, grid, keys.cells());
    for (index_t& each : offsets) each -= keys.origin();
    const index_t places = std::ssize(grid.places());
    const auto summary = temporary<index_t>(rt, name, places, places + 2);
    const auto send_through = [&](outboxes<T>... sorted) {
      for (index_t i = 0; i < places; ++i) {
        const box<1> own(offsets[i], offsets[i + 1]);
        const place_share share{cuts::of_length(own.size(), place_share::tile_size),
                                static_cast<int>(i), static_cast<int>(places)};
        const auto starts = find_starts(rt, grid[i], share, keys.read(own), summary);
        (sorted.push_back(temporary<T>(rt, name, own.size())), ...);
        rt.team_for(grid[i], task_name(name), share.tiles.numbers(), team_size(copying_threads),
                    keys.read(own), starts.read(), arrays.read(own)...,
                    sorted.back().overwrite()..., shared<index_t>(place_share::tile_size),
                    shared<leaver>(place_share::tile_size), shared<index_t>(share.destinations()),
                    copy_in_order<Key, T...>{share});
      }
      const start_table starts = read_starts(rt, summary, offsets, keys);
      std::vector<index_t> next(places + 1);
      for (const std::vector<index_t>& row : starts)
        std::ranges::transform(next, row, next.begin(), std::plus());
      rt.task(grid, task_name(name), box<1>(0, places), sorted.read_by_destination(starts)...,
              arrays.change(access_mode::overwrite, between(next))...,
              either{gpu_form<ForGpus, device_concatenation<T...>>(), host_concatenation<T...>{}});
      for (index_t& each : next) each += keys.origin();
      return next;
    };
    return send_through(outboxes<T>{}...);
  }

  /// Returns the table of one place's share, and fills its row of the summary.
  template <class Key>
  static logical_data<index_t> find_starts(runtime& rt, const exec_place& where,
                                           const place_share& share,
                                           const data_access<const Key>& keys,
                                           const logical_data<index_t, 2>& summary) {
    auto table = temporary<index_t>(rt, name, share.destinations() * share.tiles.count);
    rt.team_for(where, task_name(name), share.tiles.numbers(), team_size(copying_threads), keys,
                table.overwrite(), shared<int>(share.destinations()),
                count_destinations<Key>{share});
    scan_algorithm<ForGpus, false>::run(rt, where, table.read(), table.rw(), op::sum);
    const index_t columns = summary.extent(1);
    rt.parallel_for(where, task_name(name), box<1>(0, columns), keys, table.read(),
                    summary.overwrite(box<2>({share.home, 0}, {share.home + 1, columns})),
                    summarise_starts<Key>{share});
    return table;
  }

  static start_table read_starts(runtime& rt, const logical_data<index_t, 2>& summary,
                                 const std::vector<index_t>& offsets,
                                 const untyped_sequence& keys) {
    const index_t places = summary.extent(0);
    const auto found = rt.acquire(summary.read());
    start_table starts;
    for (index_t i = 0; i < places; ++i) {
      if (found(i, places + 1) >= 0) keys.refuse_key_at(offsets[i] + found(i, places + 1), places);
      starts.emplace_back(&found(i, 0), &found(i, places + 1));
    }
    return starts;
  }
};

}  // namespace placid::detail
