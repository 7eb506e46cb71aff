// Chooses the order of a loop's iterations from its views, and tells the compiler their strides.
#pragma once

#include <cstddef>
#include <cstdint>
#include <placid/box.hpp>
#include <placid/detail/loop_launch.hpp>
#include <placid/detail/loop_part.hpp>
#include <placid/macros.hpp>
#include <placid/view.hpp>
#include <span>
#include <type_traits>
#include <utility>

namespace placid::detail {

/// A loop is compiled once for each. In the first two, every view is known to have stride 1 in its
/// last, or first, dimension, which lets the compiler vectorise and reuse loads.
enum class loop_layout : std::uint8_t { rows, columns, mixed };

template <int N, class Body>
struct stored_loop {
  box<N> range;
  bool aliased;    // two of its views may show the same cell
  index_t shares;  // see loop_part
  Body body;

  [[nodiscard]] index_t start_of(index_t share) const {
    return start_of_share(share, shares, range.size());
  }
};

struct view_tuning {
  template <class T, int N>
  PLACID_FUNCTION static operator_code operator_of(const view<T, N>& cells) {
    return cells.tail_.combines;
  }

  template <class T, int N>
  static view_tail& tail_of(view<T, N>& cells) {
    return cells.tail_;
  }

  template <class T, int N>
  static bool is_checked(const view<T, N>& cells) {
    return is_checked_view(cells);
  }
  template <class View>
  static bool is_checked(std::span<const View> list) {
    return !list.empty() && is_checked(list.front());
  }
  /// A loop may pass on other things among its views. Nothing is known of those.
  template <class Other>
  static bool is_checked(const Other& /*other*/) {
    return false;
  }

  /// The same view, which the compiler knows to have no record. It then drops the test of indices.
  template <class T, int N>
  static view<T, N> unchecked(view<T, N> cells) {
    cells.tail_.checked_by = checker::nobody;
    return cells;
  }
  template <class Other>
  static Other unchecked(Other other) {
    return other;
  }

  /// The same view, with what Layout promises made visible to the compiler.
  template <loop_layout Layout, class T, int N>
  PLACID_FUNCTION static view<T, N> tuned(view<T, N> cells, T* data) {
    cells.data_ = data;
    if constexpr (N > 0 && Layout != loop_layout::mixed) {
      cells.stride_[Layout == loop_layout::rows ? N - 1 : 0] = 1;
    }
    return cells;
  }

  template <loop_layout Layout, class T, int N>
  PLACID_FUNCTION static view<T, N> tuned(const view<T, N>& cells) {
    return tuned<Layout>(cells, cells.data_);
  }
  template <loop_layout Layout, class Other>
  PLACID_FUNCTION static Other tuned(const Other& other) {
    return other;
  }

  /// Stores a row-major view's origin and strides in 32 bits each. Returns whether they fit.
  template <class T, int N>
  static bool narrow(const view<T, N>& cells, small_layout<N>& into) {
    bool fits = (into.origin = static_cast<int>(cells.origin_)) == cells.origin_;
    for (int d = 0; d + 1 < N; ++d)
      fits &= (into.strides[d] = static_cast<int>(cells.stride_[d])) == cells.stride_[d];
    return fits;
  }

  /// The view again, from what narrow() stored.
  template <class T, int N>
  PLACID_FUNCTION static view<T, N> widened(view<T, N> cells, T* data,
                                            const small_layout<N>& from) {
    cells.origin_ = from.origin;
    for (int d = 0; d + 1 < N; ++d) cells.stride_[d] = from.strides[d];
    return tuned<loop_layout::rows>(cells, data);
  }
};

template <class Given>
inline constexpr bool is_view_list = false;

template <class View>
inline constexpr bool is_view_list<std::span<const View>> = true;

template <loop_layout Layout, class Given>
bool suits_layout(const Given& given) {
  if constexpr (requires { given.stride(0); }) {
    return Given::rank == 0 ||
           given.stride(Layout == loop_layout::rows ? stored_rank<Given::rank> - 1 : 0) == 1;
  } else if constexpr (is_view_list<Given>) {
    return given.empty() || given.front().data() == nullptr || suits_layout<Layout>(given.front());
  } else {
    return true;
  }
}

template <class... Views>
loop_layout layout_of(const Views&... views) {
  if ((suits_layout<loop_layout::rows>(views) && ...)) return loop_layout::rows;
  return (suits_layout<loop_layout::columns>(views) && ...) ? loop_layout::columns
                                                            : loop_layout::mixed;
}

/// Written views count double: scattered stores cost more than scattered loads.
template <class Given>
int vote_for_first_index(const Given& given) {
  if constexpr (requires { given.stride(0); }) {
    const int weight = Given::rank < 2 ? 0 : std::is_const_v<typename Given::element_type> ? 1 : 2;
    return given.stride(0) < given.stride(stored_rank<Given::rank> - 1) ? weight : -weight;
  } else if constexpr (is_view_list<Given>) {
    return given.empty() ? 0 : vote_for_first_index(given.front());
  } else {
    return 0;
  }
}

template <class... Views>
bool first_index_is_fastest(const Views&... views) {
  return (0 + ... + vote_for_first_index(views)) > 0;
}

template <class View>
inline constexpr bool is_index_list =
    View::rank == 1 && std::is_const_v<typename View::element_type> &&
    std::is_integral_v<typename View::element_type>;

/// Whether a loop looks like one over a sparse matrix with many rows, of 9 entries or more: one
/// list has a start for each row, and another has the columns.
template <class... Views>
bool has_long_rows(index_t rows, const Views&... views) {
  const auto fits_starts = [rows](index_t size) { return size == rows + 1 || size == rows + 2; };
  return rows >= 1 << 16 && ((is_index_list<Views> && fits_starts(views.size())) || ...) &&
         ((is_index_list<Views> && views.size() / rows >= 9) || ...);
}

/// Turns the body of runtime::single into that of a loop with one iteration.
template <class Body>
struct single_iteration {
  Body body;

  template <class... Views>
  PLACID_FUNCTION void operator()(index_t /*only*/, Views... views) {
    body(views...);
  }
};

template <class Body>
std::span<const std::byte> captures_of(const single_iteration<Body>& wrapper) {
  return captures_of(wrapper.body);
}

}  // namespace placid::detail
