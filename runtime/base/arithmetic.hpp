// Rounding and hashing. Only divide_down takes negative values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace placid::detail {

inline constexpr std::size_t kib = std::size_t{1} << 10;
inline constexpr std::size_t mib = std::size_t{1} << 20;

template <class T>
constexpr T divide_up(T value, std::type_identity_t<T> unit) {
  return value / unit + (value % unit != 0 ? 1 : 0);
}

template <class T>
constexpr T divide_down(T value, std::type_identity_t<T> unit) {
  return value / unit - (value % unit < 0 ? 1 : 0);
}

template <class T>
constexpr T round_up(T value, std::type_identity_t<T> unit) {
  return divide_up(value, unit) * unit;
}

template <class T>
constexpr T round_down(T value, std::type_identity_t<T> unit) {
  return value / unit * unit;
}

/// A cheap hash, whose high bits depend on every bit of the value.
constexpr std::uint64_t scrambled(std::uint64_t value) {
  return value * 0x9E3779B97F4A7C15U;
}

}  // namespace placid::detail
