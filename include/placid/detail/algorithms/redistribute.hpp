// runtime::redistribute.
#pragma once

#include <cstdint>
#include <memory>
#include <placid/detail/algorithms/sort.hpp>
#include <span>
#include <tuple>
#include <vector>

namespace placid::detail {

/// A place's number in its grid. One past the last stands for a key that names none.
using destination = std::uint16_t;

/// Throws usage_error unless the caller may wait, and the offsets divide the cells among the
/// places.
void check_redistribution(const runtime& owner, std::span<const index_t> offsets,
                          const exec_place_grid& grid, const box<1>& cells);

template <class Key>
struct note_destination {
  index_t places;

  PLACID_FUNCTION void operator()(index_t i, view<const Key> keys, view<destination> to,
                                  view<index_t> positions) const {
    // A negative key becomes a large one.
    const auto key = static_cast<std::uint64_t>(+at_position(keys, i));
    to(i) = static_cast<destination>(op::min(key, static_cast<std::uint64_t>(places)));
    positions(i) = i;
  }
};

/// Fills one place's row of a table. For each destination, that has where its elements start. The
/// last column has the position of the first element with a bad key.
struct find_destination {
  index_t row;

  PLACID_FUNCTION void operator()(index_t column, view<const destination> sorted,
                                  view<const index_t> positions, view<index_t, 2> table) const {
    const index_t places = table.extent(1) - 2;
    index_t first = 0;
    for (index_t end = sorted.size(); first < end;) {
      const index_t middle = (first + end) / 2;
      if (sorted(middle) < op::min(column, places)) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    table(row, column) = column <= places ? first : first < sorted.size() ? positions(first) : -1;
  }
};

template <class... T>
struct gather_positions {
  PLACID_FUNCTION void operator()(index_t i, view<const index_t> positions, view<const T>... from,
                                  view<T>... to) const {
    ((to(i) = at_position(from, positions(i))), ...);
  }
};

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
    const auto table = temporary<index_t>(rt, name, places, places + 2);
    const auto send_through = [&](outboxes<T>... sorted) {
      for (index_t i = 0; i < places; ++i) {
        const box<1> own(offsets[i], offsets[i + 1]);
        const auto order = order_by_destination(rt, grid, i, keys.read(own), own.size(), table);
        (sorted.push_back(temporary<T>(rt, name, own.size())), ...);
        rt.parallel_for(grid[i], task_name(name), order.bounds(), order.read(), arrays.read(own)...,
                        sorted.back().overwrite()..., gather_positions<T...>{});
      }
      const start_table starts = read_starts(rt, table, offsets, keys);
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

  /// Returns the positions of one place's elements in that order, and fills its row of the table.
  template <class Key>
  static logical_data<index_t> order_by_destination(runtime& rt, const exec_place_grid& grid,
                                                    index_t place,
                                                    const data_access<const Key>& keys,
                                                    index_t count,
                                                    const logical_data<index_t, 2>& table) {
    const auto sorted = temporary<destination>(rt, name, count);
    auto order = temporary<index_t>(rt, name, count);
    rt.parallel_for(grid[place], task_name(name), order.bounds(), keys, sorted.overwrite(),
                    order.overwrite(), note_destination<Key>{table.extent(0)});
    sort_algorithm<ForGpus>::run(rt, grid[place], sorted.rw(), order.rw());
    rt.parallel_for(grid[place], task_name(name), box<1>(0, table.extent(1)), sorted.read(),
                    order.read(), table.overwrite(box<2>({place, 0}, {place + 1, table.extent(1)})),
                    find_destination{place});
    return order;
  }

  static start_table read_starts(runtime& rt, const logical_data<index_t, 2>& table,
                                 const std::vector<index_t>& offsets,
                                 const untyped_sequence& keys) {
    const index_t places = table.extent(0);
    const auto found = rt.acquire(table.read());
    start_table starts;
    for (index_t i = 0; i < places; ++i) {
      if (found(i, places + 1) >= 0) keys.refuse_key_at(offsets[i] + found(i, places + 1), places);
      starts.emplace_back(&found(i, 0), &found(i, places + 1));
    }
    return starts;
  }
};

}  // namespace placid::detail
