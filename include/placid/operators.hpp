// The built-in operators of reductions and accumulation.
#pragma once

#include <cstdint>
#include <limits>
#include <placid/macros.hpp>
#include <type_traits>

namespace placid {

namespace detail {

enum class operator_code : std::uint8_t { sum, product, min, max };

/// CUDA's half-precision types have no numeric_limits, but they convert to float.
template <class T>
inline constexpr bool may_be_nan = std::numeric_limits<T>::has_quiet_NaN ||
                                   (std::is_class_v<T> && std::is_convertible_v<T, float>);

/// The lesser or the greater, or a NaN if either is one.
template <bool Least, class T>
PLACID_FUNCTION constexpr T extreme(const T& a, const T& b) {
  if constexpr (may_be_nan<T>) {
    // Most steps of a reduction end here, after one comparison.
    if (Least ? a <= b : b <= a) [[likely]]
      return a;
    return a != a ? a : b;  // NOLINT(misc-redundant-expression)
  } else {
    return (Least ? b < a : a < b) ? b : a;
  }
}

template <class T>
PLACID_FUNCTION constexpr T apply_operator(operator_code code, const T& a, const T& b) {
  if (code == operator_code::sum) return a + b;
  if (code == operator_code::product) return a * b;
  return code == operator_code::min ? extreme<true>(a, b) : extreme<false>(a, b);
}

template <operator_code Code>
struct built_in_operator {
  template <class T>
  PLACID_FUNCTION constexpr T operator()(const T& a, const T& b) const {
    if constexpr (Code == operator_code::sum) {
      return a + b;
    } else if constexpr (Code == operator_code::product) {
      return a * b;
    } else {
      return extreme<Code == operator_code::min>(a, b);
    }
  }

  template <class T>
  static constexpr T identity() {
    using limits = std::numeric_limits<T>;
    if constexpr (Code == operator_code::sum) {
      return T{};
    } else if constexpr (Code == operator_code::product) {
      return T(1);
    } else {
      static_assert(limits::is_specialized, "give min or max of this type an identity");
      if constexpr (limits::has_infinity) {
        return Code == operator_code::min ? limits::infinity() : -limits::infinity();
      } else {
        return Code == operator_code::min ? limits::max() : limits::lowest();
      }
    }
  }
};

}  // namespace detail

/// Each can be called too, as in `worst = op::max(worst, error)`. Unlike std::min and std::max,
/// min and max give a NaN if either argument is one.
namespace op {
#ifdef __CUDA_ARCH__
__device__ constexpr detail::built_in_operator<detail::operator_code::sum> sum;
__device__ constexpr detail::built_in_operator<detail::operator_code::product> product;
__device__ constexpr detail::built_in_operator<detail::operator_code::min> min;
__device__ constexpr detail::built_in_operator<detail::operator_code::max> max;
#else
inline constexpr detail::built_in_operator<detail::operator_code::sum> sum;
inline constexpr detail::built_in_operator<detail::operator_code::product> product;
inline constexpr detail::built_in_operator<detail::operator_code::min> min;
inline constexpr detail::built_in_operator<detail::operator_code::max> max;
#endif
}  // namespace op

}  // namespace placid
