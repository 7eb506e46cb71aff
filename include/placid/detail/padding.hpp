// Tells which bytes of an element are padding, so that ranks can compare their values.
#pragma once

#include <cstddef>
#include <type_traits>

namespace placid::detail {

struct element_padding {
  bool is_known = true;
  /// Zeroes it in one element, which is aligned. Null if there is none.
  void (*clear)(void* element) = nullptr;
};

template <class T>
constexpr element_padding padding_of() {
  if constexpr (std::has_unique_object_representations_v<T> ||
                (std::is_floating_point_v<T> && sizeof(T) <= sizeof(double))) {
    return {};
  } else {
#if __has_builtin(__builtin_clear_padding)
    if constexpr (std::is_trivially_copyable_v<T>)
      return {true, [](void* element) { __builtin_clear_padding(static_cast<T*>(element)); }};
#endif
    return {false};
  }
}

}  // namespace placid::detail
