// What the algorithms do with one block on the host, or on a simulated device.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <placid/detail/algorithms/blocks.hpp>
#include <placid/detail/algorithms/sort_keys.hpp>
#include <span>
#include <utility>
#include <vector>

namespace placid::detail {

/// A radix sort, since oneTBB's own sort is not stable. There is one Value, or none.
template <class Key, class... Value>
struct host_sort {
  static constexpr std::size_t digits = 256;
  using digit_table = std::array<index_t, digits>;

  void operator()(view<Key> keys, view<Value>... values, view<Key> spare_keys,
                  view<Value>... spare_values, view<std::byte> /*workspace*/) const {
    sort(cuts_for_threads(keys.size()), keys.data(), values.data()..., spare_keys.data(),
         spare_values.data()...);
  }

  static void sort(const cuts& all, Key* keys, Value*... values, Key* spare_keys,
                   Value*... spare_values) {
    bool is_in_spares = false;
    for (unsigned shift = 0; shift < 8 * sizeof(Key); shift += 8) {
      if (!sort_by_digit(all, shift, keys, values..., spare_keys, spare_values...)) continue;
      std::swap(keys, spare_keys);
      (std::swap(values, spare_values), ...);
      is_in_spares = !is_in_spares;
    }
    if (!is_in_spares) return;
    for_each_stretch(all, [&](index_t which) {
      const index_t first = all.start(which);
      std::copy_n(keys + first, all.size(which), spare_keys + first);
      (std::copy_n(values + first, all.size(which), spare_values + first), ...);
    });
  }

  /// Returns false, and moves nothing, if all the keys have the same digit.
  static bool sort_by_digit(const cuts& all, unsigned shift, const Key* keys,
                            const Value*... values, Key* to_keys, Value*... to_values) {
    const auto digit_of = [shift](const Key& key) { return (sort_bits(key) >> shift) % digits; };
    std::vector<digit_table> tables(all.count);
    for_each_stretch(all, [&](index_t which) {
      digit_table counts{};
      for (const Key& key : std::span(keys + all.start(which), all.size(which)))
        ++counts[digit_of(key)];
      tables[which] = counts;
    });
    index_t passed = 0;
    for (std::size_t digit = 0; digit < digits; ++digit) {
      const index_t first = passed;
      for (digit_table& each : tables) passed += std::exchange(each[digit], passed);
      if (passed - first == all.total) return false;
    }
    for_each_stretch(all, [&](index_t which) {
      digit_table next = tables[which];
      for (index_t i = all.start(which), end = all.start(which + 1); i < end; ++i) {
        const index_t to = next[digit_of(keys[i])]++;
        to_keys[to] = keys[i];
        ((to_values[to] = values[i]), ...);
      }
    });
    return true;
  }
};

template <class T, class Predicate>
struct host_select {
  Predicate passes;

  /// `count` has one cell, at rank 0 or 1.
  template <int N>
  void operator()(view<const T> in, view<T> out, view<index_t, N> count,
                  view<std::byte> /*workspace*/) const {
    const cuts all = cuts_for_threads(in.size());
    const auto stretch = [&](index_t which) {
      return std::span(in.data() + all.start(which), all.size(which));
    };
    std::vector<index_t> starts(all.count + 1);
    for_each_stretch(all, [&](index_t which) {
      starts[which + 1] = std::ranges::count_if(stretch(which), std::cref(passes));
    });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for_each_stretch(all, [&](index_t which) {
      // Every element is stored, and those that fail are written over, which spares a branch.
      const T* next = stretch(which).data();
      const T* const last = next + all.size(which);
      T* const end = out.data() + starts[which + 1];
      for (T* to = out.data() + starts[which]; to != end && next != last; ++next) {
        *to = *next;
        to += passes(*next) ? 1 : 0;
      }
    });
    *count.data() = starts.back();
  }
};

/// Puts the runs of each list one after another, in the array that goes with it.
template <class... T>
struct host_concatenation {
  void operator()(std::span<const view<const T>>... runs, view<T>... to) const {
    (append_all(runs, to), ...);
  }

  template <class Element>
  static void append_all(std::span<const view<const Element>> runs, view<Element> to) {
    index_t first = 0;
    for (const view<const Element>& run : runs) {
      const cuts all = cuts_for_threads(run.size());
      for_each_stretch(all, [&](index_t which) {
        for (index_t i = all.start(which), end = all.start(which + 1); i < end; ++i)
          to.data()[(first + i) * to.stride(0)] = run.data()[i];
      });
      first += run.size();
    }
  }
};

}  // namespace placid::detail
