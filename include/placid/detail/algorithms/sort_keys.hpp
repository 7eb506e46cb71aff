// The order of a sort's keys.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <placid/macros.hpp>
#include <type_traits>

namespace placid::detail {

template <std::size_t Bytes>
using unsigned_of_size = std::conditional_t<
    Bytes == 1, std::uint8_t,
    std::conditional_t<Bytes == 2, std::uint16_t,
                       std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>>;

/// A number that sorts as the key does. As in CUB, the two zeros are equal, and a NaN comes first
/// or last by its sign.
template <class Key>
PLACID_FUNCTION unsigned_of_size<sizeof(Key)> sort_bits(const Key& key) {
  using bits = unsigned_of_size<sizeof(Key)>;
  constexpr auto sign = static_cast<bits>(bits{1} << (8 * sizeof(Key) - 1));
  bits stored = 0;
  memcpy(&stored, &key, sizeof key);
  if constexpr (std::is_floating_point_v<Key>) {
    return stored > sign ? ~stored : stored | sign;
  } else {
    return std::is_signed_v<Key> ? stored ^ sign : stored;
  }
}

}  // namespace placid::detail
