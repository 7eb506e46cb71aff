// runtime::sort.
#pragma once

#include <array>
#include <placid/detail/algorithms/gpu_forms.hpp>
#include <placid/detail/algorithms/host_forms.hpp>
#include <placid/detail/algorithms/merge.hpp>
#include <placid/detail/algorithms/sequence.hpp>
#include <placid/detail/algorithms/team_copy.hpp>
#include <tuple>
#include <vector>

namespace placid::detail {

/// A loop over the positions of some temporaries, which copies each to the array that it came from.
template <class... T>
struct copy_back {
  PLACID_FUNCTION void operator()(index_t i, view<const T>... from, view<T>... to) const {
    ((*address_at(to, i - from.bounds().lo[0]) = from(i)), ...);
  }
};

/// Each place sorts its block. Then neighbours merge theirs, and the lower place keeps the lower
/// half: first the places 0 and 1, 2 and 3 and so on, and then the other pairs. As many rounds as
/// there are blocks sort them all, provided that only the last is short. What moves is known
/// beforehand, so the host need not wait, and no place ever has more than a few blocks.
template <bool ForGpus>
struct sort_algorithm {
  static constexpr const char* name = "sort";

  template <class Key, class... Value>
  static void run(runtime& rt, const optional_place& where, const data_access<Key>& keys,
                  const data_access<Value>&... values) {
    static_assert(sizeof...(Value) <= 1, "sort takes keys, and at most one array of values");
    static_assert(!(std::is_const_v<Key> || ... || std::is_const_v<Value>), "sort needs rw()");
    static_assert(std::is_arithmetic_v<Key> && sizeof(Key) <= 8,
                  "the keys of a sort are numbers of at most 8 bytes");
    submit(rt, where, sequence(name, keys), sequence(name, values)...);
  }

private:
  /// The keys and values of one block, somewhere in their arrays.
  template <class... T>
  struct stored_block {
    std::tuple<sequence<T>...> arrays;
    box<1> positions;

    [[nodiscard]] auto read() const {
      return std::apply([this](const auto&... each) { return std::tuple(each.read(positions)...); },
                        arrays);
    }
    [[nodiscard]] auto overwrite() const {
      const auto all = [this](const auto&... each) {
        return std::tuple(each.change(access_mode::overwrite, positions)...);
      };
      return std::apply(all, arrays);
    }
  };

  template <class... T>
  static void submit(runtime& rt, const optional_place& where, const sequence<T>&... arrays) {
    const std::array<untyped_sequence, sizeof...(T)> all{arrays...};
    untyped_sequence::require_parallel(all);
    const box<1> positions = all.front().positions();
    if ((arrays.has_gaps() || ...)) {
      const auto sort_copies = [&](const sequence<T>&... copies) {
        sort_in_place(rt, where, copies...);
        rt.parallel_for(blocks(where, positions.size()).places, task_name(name), positions,
                        copies.read(std::identity())...,
                        arrays.change(access_mode::overwrite, std::identity())...,
                        copy_back<T...>{});
      };
      return sort_copies(packed_copy(rt, name, arrays.read(positions), positions.size())...);
    }
    sort_in_place(rt, where, arrays...);
  }

  template <class Key, class... Value>
  static void sort_in_place(runtime& rt, const optional_place& where, const sequence<Key>& keys,
                            const sequence<Value>&... values) {
    const blocks parts(where, keys.size(), cuts::full_but_last);
    const cuts cells = parts;
    const auto form = gpu_form<ForGpus, cub_sort<Key, Value...>>();
    rt.task(parts.places, task_name(name), parts.numbers(),
            keys.change(access_mode::read_write, cells),
            values.change(access_mode::read_write, cells)..., scratch<Key>(parts.length),
            scratch<Value>(parts.length)..., workspace_for(rt, parts.places, form, parts.length),
            either{form, host_sort<Key, Value...>{}});
    if (parts.count > 1) merge_blocks(rt, parts, keys, values...);
  }

  template <class... T>
  static void merge_blocks(runtime& rt, const blocks& parts, const sequence<T>&... arrays) {
    using row = std::vector<stored_block<T...>>;
    row given;
    std::array<row, 2> spares;
    for (index_t i = 0; i < parts.count; ++i) {
      given.push_back({{arrays...}, parts[i]});
      for (row& each : spares)
        each.push_back(
            {{sequence(name, temporary<T>(rt, name, parts.size(i)).rw())...}, {0, parts.size(i)}});
    }
    for (index_t round = 0; round < parts.count; ++round) {
      const row& from = round == 0 ? given : spares[(round + 1) % 2];
      const row& to = round == parts.count - 1 ? given : spares[round % 2];
      for (index_t i = 0; i < parts.count; ++i) {
        const index_t low = (i + round) % 2 == 0 || i == 0 ? i : i - 1;
        const bool is_alone = (low + round) % 2 != 0 || low + 1 == parts.count;
        const index_t first = parts.start(i) - parts.start(low);
        merge(rt, parts.place_of(i), from[low],
              is_alone ? stored_block<T...>{from[low].arrays, {0, 0}} : from[low + 1], to[i],
              {first, first + parts.size(i)});
      }
    }
  }

  template <class Key, class... Value>
  static void merge(runtime& rt, const optional_place& where,
                    const stored_block<Key, Value...>& low, const stored_block<Key, Value...>& high,
                    const stored_block<Key, Value...>& to, const merged_stretch& kept) {
    const auto starts = temporary<index_t>(rt, name, kept.tiles() + 1);
    rt.parallel_for(where, task_name(name), starts.bounds(), std::get<0>(low.read()),
                    std::get<0>(high.read()), starts.overwrite(), find_tile_start<Key>{kept});
    const auto submit_with = [&](const auto&... accesses) {
      rt.team_for(where, task_name(name), box<1>(0, kept.tiles()),
                  team_size(merged_stretch::threads), starts.read(), accesses...,
                  shared<Key>(merged_stretch::tile_size),
                  shared<std::int16_t>(merged_stretch::tile_size), merge_tile<Key, Value...>{kept});
    };
    std::apply(submit_with, std::tuple_cat(low.read(), high.read(), to.overwrite()));
  }
};

}  // namespace placid::detail
