// Conversions between views and any implementation of mdspan, whose header the caller includes.
#pragma once

#include <cstddef>
#include <placid/array_traits.hpp>
#include <placid/macros.hpp>
#include <placid/view.hpp>
#include <type_traits>
#include <utility>

namespace placid {

namespace detail {
template <class Span>
inline constexpr int span_rank = static_cast<int>(Span::rank());

/// Stands for the std::array or cuda::std::array that a mapping takes its strides in.
template <class Mapping, std::size_t... D>
PLACID_FUNCTION Mapping strided_mapping(const point<sizeof...(D)>& extents,
                                        const point<sizeof...(D)>& strides,
                                        std::index_sequence<D...> /*dimensions*/) {
  using index = typename Mapping::index_type;
  using array = decltype(std::declval<const Mapping&>().strides());
  return Mapping(typename Mapping::extents_type(static_cast<index>(extents[D])...),
                 array{static_cast<index>(strides[D])...});
}
}  // namespace detail

/// Span is an mdspan with layout_stride. Its index zero is the first cell of the view's region.
template <detail::strided_span Span, class T, int N>
[[nodiscard]] PLACID_FUNCTION Span to_mdspan(const view<T, N>& cells) {
  static_assert(detail::span_rank<Span> == N, "the mdspan needs the view's rank");
  if constexpr (N == 0) {
    return Span(cells.data(), typename Span::mapping_type());
  } else {
    detail::point<N> extents;
    detail::point<N> strides;
    for (int d = 0; d < N; ++d) {
      extents[d] = cells.extent(d);
      strides[d] = cells.stride(d);
    }
    return Span(cells.data(), detail::strided_mapping<typename Span::mapping_type>(
                                  extents, strides, std::make_index_sequence<N>{}));
  }
}

/// The mdspan's first element gets the index `first`.
template <detail::strided_span Span, int N = static_cast<int>(Span::rank())>
[[nodiscard]] PLACID_FUNCTION view<typename Span::element_type, N> to_view(
    const Span& cells, std::type_identity_t<detail::point<N>> first = {}) {
  box<N> bounds(first, first);
  detail::point<N> strides;
  if constexpr (N > 0) {
    for (int d = 0; d < N; ++d) {
      bounds.hi[d] += static_cast<index_t>(cells.extent(d));
      strides[d] = static_cast<index_t>(cells.stride(d));
    }
  }
  return {cells.data_handle(), bounds, strides};
}

template <detail::strided_span Span>
struct array_traits<Span> {
  static constexpr bool is_borrowed = true;
  static auto to_view(const Span& cells) { return placid::to_view(cells, {}); }
  template <class T, int N>
  PLACID_FUNCTION static Span from_view(const view<T, N>& cells) {
    return to_mdspan<Span>(cells);
  }
};

}  // namespace placid
