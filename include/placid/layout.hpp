// How an array's elements lie in memory, and the description that the library gets of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <placid/access.hpp>
#include <placid/box.hpp>
#include <placid/detail/padding.hpp>
#include <type_traits>

namespace placid {

/// Layouts, for runtime::create and runtime::adopt.
struct row_major_t {};
struct column_major_t {};
inline constexpr row_major_t row_major;
inline constexpr column_major_t column_major;

/// The caller's own layout, for runtime::adopt: elements between neighbours in each dimension.
template <int N>
struct strided {
  detail::point<N> strides;

  template <class... I>
  explicit strided(I... each) : strides(each...) {}
};

template <class... I>
strided(I...) -> strided<sizeof...(I)>;

namespace detail {

template <class... I>
concept extent_list = sizeof...(I) <= max_rank && (std::is_integral_v<I> && ...);

template <class Layout>
concept dense_layout =
    std::is_same_v<Layout, row_major_t> || std::is_same_v<Layout, column_major_t>;

enum class layout_kind : std::uint8_t { row_major, column_major, strided };

struct array_description {
  std::size_t element_bytes = 0;  // none for a token
  int rank = 0;
  region bounds{};
  layout_kind layout = layout_kind::row_major;
  indices strides{};
  bool adopted = false;
  const void* memory = nullptr;
  bool is_const = false;
  element_padding padding{};
  /// Kept for as long as that memory is in use.
  std::shared_ptr<void> keeper{};
};

template <class T, class Layout, int N>
array_description describe_array(const Layout& layout, const box<N>& bounds) {
  static_assert(alignof(T) <= block_alignment);
  array_description array{.element_bytes = sizeof(T), .rank = N, .bounds = to_region(bounds)};
  array.padding = padding_of<std::remove_cv_t<T>>();
  if constexpr (std::is_same_v<Layout, column_major_t>) {
    array.layout = layout_kind::column_major;
  } else if constexpr (!std::is_same_v<Layout, row_major_t>) {
    static_assert(std::is_same_v<Layout, strided<N>>, "give one stride for each extent");
    array.layout = layout_kind::strided;
    for (int d = 0; d < N; ++d) array.strides[d] = layout.strides[d];
  }
  return array;
}

template <class T, class Layout, class... I>
  requires extent_list<I...>
array_description describe_array(const Layout& layout, I... extents) {
  box<sizeof...(I)> bounds;
  [[maybe_unused]] int next = 0;
  ((bounds.hi[next++] = static_cast<index_t>(extents)), ...);
  return describe_array<T>(layout, bounds);
}

}  // namespace detail
}  // namespace placid
