// The reference for random programs: one memory, one task at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "support/work.hpp"

namespace placid::testing {

PLACID_FUNCTION inline word mix(word a, word b) {
  return (a ^ (a >> 29U)) * 0x9E3779B97F4A7C15U + b;
}

/// The cell of `source` that feeds cell `at` of `target`.
template <int N>
PLACID_FUNCTION detail::point<N> source_of(detail::point<N> at, const box<N>& target,
                                           const box<N>& source) {
  for (int d = 0; d < N; ++d) at[d] = source.lo[d] + (at[d] - target.lo[d]) % source.extent(d);
  return at;
}

/// What an array should hold, and at which places, if only stale cells ever move.
template <int N>
class model_array {
public:
  struct cell {
    word value = 0;
    bool written = false;
    bool spoiled = false;
    std::uint8_t valid_at = 0;  // a bit for each to_index()
  };

  explicit model_array(const box<N>& bounds) : bounds_(bounds), cells_(bounds.size()) {}

  cell& operator[](const detail::point<N>& at) {
    index_t offset = 0;
    for (int d = 0; d < N; ++d) offset = offset * bounds_.hi[d] + at[d];
    return cells_[offset];
  }

  [[nodiscard]] const box<N>& bounds() const { return bounds_; }

  /// Keeps the cells that both bounds have.
  void resize(int d, index_t length) {
    box<N> both = bounds_;
    both.hi[d] = length;
    model_array next(both);
    both.hi[d] = std::min(length, bounds_.hi[d]);
    for_each_point(both, [&](const detail::point<N>& at) { next[at] = (*this)[at]; });
    *this = std::move(next);
  }

  bool is_written(const box<N>& cells) { return count(cells, &cell::written) == cells.size(); }
  bool is_spoiled(const box<N>& cells) { return count(cells, &cell::spoiled) > 0; }

  /// Returns the bytes that must move.
  std::size_t read_at(const box<N>& cells, const data_place& place) {
    std::size_t bytes = 0;
    const std::uint8_t bit = bit_of(place);
    for_each_point(cells, [&](const detail::point<N>& at) {
      if ((*this)[at].written && ((*this)[at].valid_at & bit) == 0) bytes += sizeof(word);
      (*this)[at].valid_at |= bit;
    });
    return bytes;
  }

  /// Every value is worked out before any is stored.
  template <class Value>
  void write_at(const box<N>& cells, const data_place& place, bool spoiled, Value value) {
    std::vector<word> values;
    for_each_point(cells, [&](const detail::point<N>& at) { values.push_back(value(at)); });
    const std::uint8_t bit = bit_of(place);
    auto next = values.begin();
    for_each_point(cells, [&](const detail::point<N>& at) {
      (*this)[at] = {*next++, true, spoiled, bit};
    });
  }

private:
  static std::uint8_t bit_of(const data_place& place) {
    const bool is_counted = place.is_device() || place.is_host() || place.is_managed();
    return is_counted ? 1U << to_index(place) : 0;
  }

  index_t count(const box<N>& cells, bool cell::*flag) {
    index_t found = 0;
    for_each_point(cells, [&](const detail::point<N>& at) { found += (*this)[at].*flag ? 1 : 0; });
    return found;
  }

  box<N> bounds_;
  std::vector<cell> cells_;
};

}  // namespace placid::testing
