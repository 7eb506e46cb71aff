// Arithmetic on boxes.
#include "geometry/region.hpp"

#include <compare>

#include "base/arithmetic.hpp"
#include "base/text.hpp"

namespace placid::detail {

namespace {

/// Boxes that can be joined along `d` differ in no other dimension.
std::strong_ordering compare_faces(const region& a, const region& b, int d) {
  for (int across = 0; across < max_rank; ++across) {
    if (across == d) continue;
    if (a.lo[across] != b.lo[across]) return a.lo[across] <=> b.lo[across];
    if (a.hi[across] != b.hi[across]) return a.hi[across] <=> b.hi[across];
  }
  return std::strong_ordering::equal;
}

}  // namespace

std::uint64_t hash_of(const region& cells, std::uint64_t seed) {
  for (int d = 0; d < max_rank; ++d) seed = scrambled(scrambled(seed + cells.lo[d]) + cells.hi[d]);
  return seed;
}

bool is_countable(const region& cells) {
  if (is_empty(cells)) return true;
  index_t count = 1;
  for (int d = 0; d < max_rank; ++d) {
    index_t length = 0;
    if (__builtin_sub_overflow(cells.hi[d], cells.lo[d], &length)) return false;
    if (__builtin_mul_overflow(count, length, &count)) return false;
  }
  return true;
}

void coalesce(std::vector<region>& boxes) {
  for (int d = max_rank - 1; d >= 0 && boxes.size() > 1; --d) {
    const auto starts_alike = [&](const region& each) { return each.lo[d] == boxes.front().lo[d]; };
    if (std::ranges::all_of(boxes, starts_alike)) continue;
    std::sort(boxes.begin(), boxes.end(), [&](const region& a, const region& b) {
      const std::strong_ordering faces = compare_faces(a, b, d);
      return std::is_eq(faces) ? a.lo[d] < b.lo[d] : std::is_lt(faces);
    });
    std::size_t last = 0;
    for (std::size_t i = 1; i < boxes.size(); ++i) {
      if (boxes[last].hi[d] == boxes[i].lo[d] &&
          std::is_eq(compare_faces(boxes[last], boxes[i], d))) {
        boxes[last].hi[d] = boxes[i].hi[d];
      } else {
        boxes[++last] = boxes[i];
      }
    }
    boxes.resize(last + 1);
  }
}

std::string to_string(const region& cells, int rank) {
  std::string text;
  for (int d = 0; d < rank; ++d)
    text += concat(d == 0 ? "[" : "x[", cells.lo[d], ',', cells.hi[d], ')');
  return text;
}

std::string to_string(const indices& values, int rank, const char* separator) {
  std::string text;
  for (int d = 0; d < rank; ++d) text += concat(d == 0 ? "" : separator, values[d]);
  return text;
}

}  // namespace placid::detail
