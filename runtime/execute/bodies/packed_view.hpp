// Reads a body's views when their rank and element type are known only at run time.
#pragma once

#include <bit>
#include <cstddef>
#include <cstring>
#include <placid/detail/arguments.hpp>

#include "geometry/region.hpp"

namespace placid::detail {

/// One view in a task's payload, whose words are as write_view() in plan/views.hpp leaves them.
class packed_view {
public:
  packed_view(const std::byte* first, int rank) : words_(first), rank_(rank) {}

  /// Where the next view begins.
  [[nodiscard]] const std::byte* end() const { return words_ + view_bytes(rank_); }
  /// The first cell of its box.
  [[nodiscard]] std::byte* data() const { return std::bit_cast<std::byte*>(word(0)); }

  // For a dimension below its rank.
  [[nodiscard]] index_t lo(int d) const { return word(2 + d); }
  [[nodiscard]] index_t hi(int d) const { return word(2 + rank_ + d); }
  [[nodiscard]] index_t stride(int d) const { return word(2 + 2 * rank_ + d); }

  [[nodiscard]] std::byte* address_of(const indices& cell, index_t element_bytes) const {
    index_t offset = word(1);
    for (int d = 0; d < rank_; ++d) offset += cell[d] * stride(d);
    return data() + offset * element_bytes;
  }

private:
  [[nodiscard]] index_t word(int which) const {
    index_t value = 0;
    std::memcpy(&value, words_ + which * sizeof value, sizeof value);
    return value;
  }

  const std::byte* words_;
  int rank_;
};

/// A list in a task's payload: the number of its views, and then those, which have one rank.
class packed_view_list {
public:
  packed_view_list(const std::byte* first, int rank) : views_(first + sizeof count_), rank_(rank) {
    std::memcpy(&count_, first, sizeof count_);
  }

  [[nodiscard]] const std::byte* end() const { return views_ + count_ * view_bytes(rank_); }
  packed_view operator[](std::size_t which) const {
    return {views_ + which * view_bytes(rank_), rank_};
  }

private:
  std::size_t count_ = 0;
  const std::byte* views_;
  int rank_;
};

}  // namespace placid::detail
