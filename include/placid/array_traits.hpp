// How Placid learns the layout of an array type that it does not know.
#pragma once

#include <concepts>
#include <placid/macros.hpp>
#include <placid/view.hpp>
#include <type_traits>
#include <utility>

namespace placid {

/// Specialise it for a type, with any of:
///
///     static view<T, N> to_view(Array& cells);        // for runtime::adopt and to_view
///     PLACID_FUNCTION static Array from_view(const view<T, N>& cells);  // for view_as
///     static constexpr bool is_borrowed = true;        // if a temporary's memory outlives it
template <class Array>
struct array_traits {};

namespace detail {
/// An mdspan whose handle is a plain pointer.
template <class Span>
concept strided_span = requires(const Span& cells) {
  typename Span::mapping_type;
  { cells.data_handle() } -> std::convertible_to<typename Span::element_type*>;
  requires Span::is_always_strided();
};

template <class Array>
using traits_of_array = array_traits<std::remove_cvref_t<Array>>;

template <class Array>
concept described_array = requires(Array& cells) { traits_of_array<Array>::to_view(cells); };

/// Its memory outlives the expression that names it.
template <class Array>
concept lasting_array = described_array<Array> &&
                        (std::is_lvalue_reference_v<Array> || traits_of_array<Array>::is_borrowed);

/// Throws usage_error.
[[noreturn]] void throw_unsuitable_view(const char* type);

/// For from_view(), if the type cannot have the view's extents or strides. A kernel cannot throw,
/// so it stops the GPU rather than misread the cells.
PLACID_FUNCTION inline void require_suitable_view(bool suits, [[maybe_unused]] const char* type) {
#ifdef __CUDA_ARCH__
  if (!suits) __trap();
#else
  if (!suits) throw_unsuitable_view(type);
#endif
}

/// Whether two views with the same cells have them at the same distances.
template <class T, class U, int N>
PLACID_FUNCTION bool have_one_layout(const view<T, N>& a, const view<U, N>& b) {
  bool is_same = true;
  for (int d = 0; d < N; ++d) {
    is_same &= a.extent(d) == b.extent(d) &&
               (a.extent(d) == 1 || a.size() == 0 || a.stride(d) == b.stride(d));
  }
  return is_same;
}
}  // namespace detail

template <class T, int N>
struct array_traits<view<T, N>> {
  static constexpr bool is_borrowed = true;
  static view<T, N> to_view(const view<T, N>& cells) { return cells; }
};

/// The array's own memory, indices and strides. An mdspan has its own form of this, for kernels
/// too.
template <detail::lasting_array Array>
  requires(!detail::strided_span<std::remove_cvref_t<Array>>)
[[nodiscard]] auto to_view(Array&& cells) {
  return detail::traits_of_array<Array>::to_view(std::forward<Array>(cells));
}

/// The view's cells as another type of array, which does not own them.
template <class Array, class T, int N>
[[nodiscard]] PLACID_FUNCTION Array view_as(const view<T, N>& cells) {
  return array_traits<Array>::from_view(cells);
}

}  // namespace placid
