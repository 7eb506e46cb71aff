// The types that an array's cells may have.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <type_traits>

namespace placid {

/// Placid moves elements as bytes, and never destroys them. Specialise this for a type that allows
/// that, though it has copy operations of its own. Such a type needs a default constructor.
template <class T>
inline constexpr bool is_plain_element = std::is_trivially_copyable_v<T>;

namespace detail {

template <class T>
concept plain_element = is_plain_element<std::remove_cv_t<T>>;

/// The bytes need not be aligned.
template <plain_element T>
T element_at(const std::byte* from) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    std::array<std::byte, sizeof(T)> bytes;
    std::memcpy(bytes.data(), from, sizeof(T));
    return std::bit_cast<T>(bytes);
  } else {
    T made;
    std::memcpy(static_cast<void*>(&made), from, sizeof(T));
    return made;
  }
}

}  // namespace detail
}  // namespace placid
