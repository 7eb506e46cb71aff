// Applies a built-in operator to a cell that other iterations may be updating too.
#pragma once

#include <cstring>
#include <placid/macros.hpp>
#include <placid/operators.hpp>
#include <type_traits>

namespace placid::detail {

template <class T>
concept combinable = std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);

/// Returns what was there.
template <class T>
PLACID_FUNCTION T atomic_combine(operator_code code, T* cell, T value) {
#ifdef __CUDA_ARCH__
  using bits = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
  bits* const word = reinterpret_cast<bits*>(cell);
  if (code == operator_code::sum) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(atomicAdd(word, static_cast<bits>(value)));
    } else {
      return atomicAdd(cell, value);
    }
  }
  for (bits seen = *static_cast<volatile bits*>(word);;) {
    T old;
    memcpy(&old, &seen, sizeof old);
    const T next = apply_operator(code, old, value);
    bits wanted;
    memcpy(&wanted, &next, sizeof next);
    const bits found = wanted == seen ? seen : atomicCAS(word, seen, wanted);
    if (found == seen) return old;
    seen = found;
  }
#else
  T seen;
  __atomic_load(cell, &seen, __ATOMIC_RELAXED);
  for (T next = apply_operator(code, seen, value);
       !__atomic_compare_exchange(cell, &seen, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED);) {
    next = apply_operator(code, seen, value);
  }
  return seen;
#endif
}

}  // namespace placid::detail
