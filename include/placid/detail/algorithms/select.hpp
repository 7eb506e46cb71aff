// runtime::select.
#pragma once

#include <placid/detail/algorithms/gpu_forms.hpp>
#include <placid/detail/algorithms/host_forms.hpp>
#include <placid/detail/algorithms/sequence.hpp>
#include <placid/detail/algorithms/team_copy.hpp>
#include <vector>

namespace placid::detail {

/// Turns the counts of the blocks into their starts in the result.
struct add_up_counts {
  PLACID_FUNCTION void operator()(view<const index_t> counts, view<index_t> starts,
                                  view<index_t, 0> all) const {
    starts(0) = 0;
    for (index_t i = 0; i < counts.size(); ++i) starts(i + 1) = starts(i) + counts(i);
    all() = starts(counts.size());
  }
};

template <class T>
struct leave_as_it_is {
  PLACID_FUNCTION void operator()(index_t /*block*/, view<T> /*cells*/) const {}
};

/// A loop over the tiles of one place's share of the result, which takes what one block has kept.
template <class T>
struct take_kept {
  index_t block;
  index_t share_start;
  cuts tiles;

  PLACID_FUNCTION void operator()(team t, index_t tile, view<const T> kept,
                                  view<const index_t> starts, view<T> share) const {
    const index_t kept_start = starts(block) - share_start;
    const index_t first = op::max(tiles.start(tile), kept_start);
    const index_t end = op::min(tiles.start(tile + 1), starts(block + 1) - share_start);
    copy_by_team(
        t, end - first, [&](index_t k) { return kept.data() + (first + k - kept_start); },
        [&](index_t k) { return address_at(share, first + k); });
  }
};

/// Over a grid, each place selects from its block into a temporary. The host does not learn the
/// counts, so each temporary is then shown to every place that might need it: its own, and those
/// before. One that has a link reads just what it needs, and any other gets a whole copy.
template <bool ForGpus>
struct select_algorithm {
  static constexpr const char* name = "select";

  template <class T, class Predicate>
  static void run(runtime& rt, const optional_place& where, const data_access<const T>& in,
                  const data_access<T>& out, data_access<index_t, 0> count,
                  const Predicate& predicate) {
    require_callable(predicate, "the predicate");
    const std::decay_t<Predicate> passes = predicate;
    sequence from(name, in);
    const sequence to(name, out);
    to.require_room_for(from);
    count.mode = setting_all(count.mode);
    const box<1> all = from.positions();
    if (from.has_gaps()) from = {name, packed_copy(rt, name, from.read(all), all.size()).read(all)};
    const blocks parts(where, all.size());
    if (parts.count > 1 || to.has_gaps() || from.overlaps(to))
      return select_by_blocks(rt, parts, from, to, count, passes);
    select_block(rt, parts.places, from.read(all), to.change(to.mode(), all), count, passes,
                 all.size());
  }

private:
  /// Most teams find nothing to take, and each of those costs a GPU about a nanosecond.
  static cuts tiles_of(index_t share) {
    constexpr index_t shortest = 2048;
    constexpr index_t most = 4096;
    return cuts::of_length(share, shortest * (1 + share / (shortest * most)));
  }

  template <class T, int N, class Predicate>
  static void select_block(runtime& rt, const optional_place& where, const data_access<const T>& in,
                           const data_access<T>& out, const data_access<index_t, N>& count,
                           const Predicate& passes, index_t size) {
    const auto form = gpu_form<ForGpus, cub_select<T, Predicate>>(passes);
    rt.task(where, task_name(name), in, out, count, workspace_for(rt, where, form, size),
            either{form, host_select<T, Predicate>{passes}});
  }

  template <class T, class Predicate>
  static void select_by_blocks(runtime& rt, const blocks& parts, const sequence<const T>& from,
                               const sequence<T>& to, const data_access<index_t, 0>& count,
                               const Predicate& passes) {
    const auto counts = temporary<index_t>(rt, name, parts.count);
    const auto starts = temporary<index_t>(rt, name, parts.count + 1);
    std::vector<logical_data<T>> kept;
    for (index_t i = 0; i < parts.count; ++i) {
      kept.push_back(temporary<T>(rt, name, parts.size(i)));
      select_block(rt, parts.place_of(i), from.read(parts[i]), kept.back().overwrite(),
                   counts.overwrite(box<1>(i, i + 1)), passes, parts.size(i));
    }
    // This changes no value. If `to` must be refused, it is here, before anything has changed.
    rt.parallel_for(parts.places, task_name(name), parts.numbers(),
                    to.change(is_reading(to.mode()) ? to.mode() : access_mode::write, cuts(parts)),
                    leave_as_it_is<T>{});
    rt.single(parts.place_of(0), task_name(name), counts.read(), starts.overwrite(), count,
              add_up_counts{});
    for (index_t block = parts.count - 1; block >= 0; --block, kept.pop_back()) {
      for (index_t i = 0; i <= block; ++i) {
        const optional_place reader = parts.place_of(i);
        const cuts tiles = tiles_of(parts.size(i));
        rt.team_for(reader, task_name(name), tiles.numbers(), team_size(copying_threads),
                    kept[block].read().at(in_place_if_linked(rt, reader, parts.place_of(block))),
                    starts.read(), to.change(access_mode::read_write, parts[i]),
                    take_kept<T>{block, parts.start(i), tiles});
      }
    }
  }
};

}  // namespace placid::detail
