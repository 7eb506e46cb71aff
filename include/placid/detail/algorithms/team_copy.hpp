// Copies elements with all the threads of a team.
#pragma once

#include <placid/detail/algorithms/sort_keys.hpp>
#include <placid/team.hpp>
#include <placid/view.hpp>
#include <type_traits>

namespace placid::detail {

/// The threads of a team that copies.
inline constexpr int copying_threads = 256;

/// The address of a view's cell at a position. The check for races does not see its use, and would
/// take threads that share an element for a race.
template <class T>
PLACID_FUNCTION T* address_at(const view<T>& cells, index_t position) {
  return cells.data() + position * cells.stride(0);
}

/// Copies from the address from(k) to the address to(k), for each k below `count`. Neighbouring
/// threads take neighbouring words, as wide as the elements' alignment allows. The caller must not
/// use the elements otherwise, since those words break the rules of aliasing.
template <class From, class To>
PLACID_FUNCTION void copy_by_team(team t, index_t count, const From& from, const To& to) {
  if (t.size() == 1) {
    for (index_t k = 0; k < count; ++k) *to(k) = *from(k);
    return;
  }
  using element = std::remove_pointer_t<decltype(to(0))>;
  constexpr std::size_t word_bytes = alignof(element) < 8 ? alignof(element) : 8;
  using word = unsigned_of_size<word_bytes>;
  constexpr index_t words = sizeof(element) / word_bytes;
  constexpr int loads_in_flight = 7;
  const index_t end = count * words;
  for (index_t first = t.rank(); first < end; first += index_t{loads_in_flight} * t.size()) {
    word held[loads_in_flight]{};
    for (index_t j = 0, w = first; j < loads_in_flight; ++j, w += t.size()) {
      if (w < end) held[j] = reinterpret_cast<const word*>(from(w / words))[w % words];
    }
    for (index_t j = 0, w = first; j < loads_in_flight; ++j, w += t.size()) {
      if (w < end) reinterpret_cast<word*>(to(w / words))[w % words] = held[j];
    }
  }
}

}  // namespace placid::detail
