// runtime::select.
#pragma once

#include <placid/detail/algorithms/gpu_forms.hpp>
#include <placid/detail/algorithms/host_forms.hpp>
#include <placid/detail/algorithms/sequence.hpp>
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

/// A loop over the positions of one place's share of the result, which takes those that one block
/// has kept.
template <class T>
struct take_kept {
  index_t block;
  index_t origin;

  PLACID_FUNCTION void operator()(index_t i, view<const T> kept, view<const index_t> starts,
                                  view<T> out) const {
    if (starts(block) <= i && i < starts(block + 1)) out(origin + i) = kept(i - starts(block));
  }
};

/// Over a grid, each place selects from its block into a temporary. The host does not learn the
/// counts, so each temporary is then shown to every place that might need it: its own, and those
/// before.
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
        rt.parallel_for(parts.place_of(i), task_name(name), parts[i], kept[block].read(),
                        starts.read(), to.change(access_mode::read_write, parts[i]),
                        take_kept<T>{block, to.origin()});
      }
    }
  }
};

}  // namespace placid::detail
