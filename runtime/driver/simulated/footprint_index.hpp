// The bytes that unfinished work touches, arranged for the search for races.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/interval_index.hpp"
#include "geometry/footprint.hpp"

namespace placid::detail::simulated {

/// Each piece of work is compared with many, and nearly all of those are far from it. This tells so
/// from a few numbers that are worked out once.
class outlined_footprint {
public:
  explicit outlined_footprint(const footprint& bytes)
      : end_(bytes.end()),
        period_(bytes.period()),
        phase_(period_ > 0 ? bytes.begin % period_ : 0),
        bytes_(bytes) {}

  [[nodiscard]] std::uintptr_t begin() const { return bytes_.begin; }
  [[nodiscard]] std::uintptr_t end() const { return end_; }

  [[nodiscard]] bool conflicts_with(const outlined_footprint& other) const {
    if (end_ <= other.begin() || other.end_ <= begin()) return false;
    if (period_ > 0 && period_ == other.period_ &&
        are_interleaved(period_, phase_, bytes_.run, other.phase_, other.bytes_.run))
      return false;
    return conflict(bytes_, other.bytes_);
  }

private:
  std::uintptr_t end_;
  std::size_t period_;
  std::size_t phase_;
  footprint bytes_;
};

using outlines = std::vector<outlined_footprint>;

inline outlines outlines_of(std::span<const footprint> bytes) {
  return {bytes.begin(), bytes.end()};
}

/// Footprints, each with the number of its item, or the ticket of its host access.
class footprint_index {
  struct entry {
    std::uint64_t number;
    outlined_footprint bytes;
  };

public:
  using positions = std::vector<interval_index<entry>::position>;

  positions add(const outlines& bytes, std::uint64_t number) {
    positions added;
    for (const outlined_footprint& each : bytes)
      added.push_back(entries_.add(each.begin(), each.end(), {number, each}));
    return added;
  }
  void remove(const positions& gone) {
    for (const auto each : gone) entries_.remove(each);
  }

  /// Whether `bytes` conflict with an entry whose number is at least `from`.
  [[nodiscard]] bool has_conflict(const outlines& bytes, std::uint64_t from) const {
    bool found = false;
    for (const outlined_footprint& each : bytes) {
      entries_.for_each_near(each.begin(), each.end(), [&](const entry& near) {
        found = found || (near.number >= from && each.conflicts_with(near.bytes));
      });
    }
    return found;
  }

private:
  interval_index<entry> entries_;
};

}  // namespace placid::detail::simulated
