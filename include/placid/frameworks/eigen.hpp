// Eigen's matrices as arrays, and its fixed-size ones as elements.
#pragma once

#include <Eigen/Core>
#include <placid/core.hpp>
#include <type_traits>

namespace placid {

template <class T, int Rows, int Columns, int Options>
  requires(Rows > 0 && Columns > 0)
inline constexpr bool is_plain_element<Eigen::Matrix<T, Rows, Columns, Options, Rows, Columns>> =
    is_plain_element<T>;

template <class T, int Rows, int Columns, int Options>
  requires(Rows > 0 && Columns > 0)
inline constexpr bool is_plain_element<Eigen::Array<T, Rows, Columns, Options, Rows, Columns>> =
    is_plain_element<T>;

namespace detail {

/// A matrix or an array, or a block, a map or a transpose of one.
template <class Matrix>
concept eigen_in_memory = requires {
  typename Matrix::StorageKind;
  requires(static_cast<unsigned>(Matrix::Flags) & Eigen::DirectAccessBit) != 0;
};

template <class Matrix>
inline constexpr bool eigen_may_own = std::is_base_of_v<Eigen::PlainObjectBase<Matrix>, Matrix>;

template <class Matrix, int Options, class Stride>
inline constexpr bool eigen_may_own<Eigen::Ref<const Matrix, Options, Stride>> = true;

template <class Matrix>
struct eigen_stride {};

template <class Matrix, int Alignment, class Stride>
struct eigen_stride<Eigen::Map<Matrix, Alignment, Stride>> {
  /// A stride that is fixed stays as it is, and the caller finds out whether that suits.
  PLACID_FUNCTION static Stride from(index_t outer, index_t inner) {
    constexpr int fixed_outer = Stride::OuterStrideAtCompileTime;
    constexpr int fixed_inner = Stride::InnerStrideAtCompileTime;
    if (fixed_outer != Eigen::Dynamic) outer = fixed_outer;
    if (fixed_inner != Eigen::Dynamic) inner = fixed_inner;
    if constexpr (std::is_constructible_v<Stride, index_t, index_t>) {
      return Stride(outer, inner);
    } else {
      return Stride(fixed_outer == 0 ? inner : outer);
    }
  }
};

}  // namespace detail

/// A type that is always a vector has rank 1, and any other has rank 2. The way back is to an
/// Eigen::Map, whose index zero is the view's first cell.
template <detail::eigen_in_memory Matrix>
struct array_traits<Matrix> {
  static constexpr bool is_borrowed = !detail::eigen_may_own<Matrix>;
  static constexpr int rank = Matrix::IsVectorAtCompileTime ? 1 : 2;

  template <class Given>
  PLACID_FUNCTION static auto to_view(Given&& cells) {
    using result = view<std::remove_pointer_t<decltype(cells.data())>, rank>;
    if constexpr (rank == 1) {
      return result(cells.data(), box<1>(0, cells.size()), cells.innerStride());
    } else {
      return result(cells.data(), box<2>({0, 0}, {cells.rows(), cells.cols()}),
                    {cells.rowStride(), cells.colStride()});
    }
  }

  template <class T>
  PLACID_FUNCTION static Matrix from_view(const view<T, rank>& cells) {
    const bool is_row = rank == 1 && Matrix::RowsAtCompileTime == 1;
    const auto fixed_or = [](int fixed, index_t given) { return fixed > 0 ? fixed : given; };
    const index_t rows = fixed_or(Matrix::RowsAtCompileTime, cells.extent(0));
    const index_t columns =
        fixed_or(Matrix::ColsAtCompileTime, cells.extent(is_row ? 0 : rank - 1));
    const int inner = rank == 2 && Matrix::IsRowMajor ? 1 : 0;
    Matrix made(
        cells.data(), rows, columns,
        detail::eigen_stride<Matrix>::from(cells.stride(rank - 1 - inner), cells.stride(inner)));
    detail::require_suitable_view(detail::have_one_layout(cells, to_view(made)), "Eigen::Map");
    return made;
  }
};

}  // namespace placid
