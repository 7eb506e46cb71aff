// A task's window on an array.
#pragma once

#include <placid/box.hpp>
#include <placid/detail/atomic_combine.hpp>
#include <placid/detail/index_check.hpp>
#include <placid/macros.hpp>
#include <type_traits>

namespace placid {

namespace detail {
struct view_tuning;
}

/// Indexed by the array's own indices, wherever the bytes are. Valid while its task or guard is.
template <class T, int N = 1>
class view {
public:
  using element_type = T;
  static constexpr int rank = N;

  view() = default;

  /// Of any memory. `first` is the cell at the box's lower bounds.
  PLACID_FUNCTION view(T* first, const box<N>& cells, const detail::point<N>& strides)
      : data_(first), bounds_(cells), stride_(strides) {
    for (int d = 0; d < N; ++d) origin_ -= cells.lo[d] * strides[d];
  }

  template <class U>
    requires std::is_same_v<const U, T>
  PLACID_FUNCTION view(const view<U, N>& other)
      : data_(other.data_),
        origin_(other.origin_),
        bounds_(other.bounds_),
        stride_(other.stride_),
        tail_(other.tail_) {}

  template <detail::index_checking Checks = detail::checks_of_build, class... I>
    requires(sizeof...(I) == N && (std::is_integral_v<I> && ...))
  [[gnu::always_inline]] PLACID_FUNCTION T& operator()(I... indices) const {
    if (!detail::may_use<Checks>(tail_, detail::use_of_reference<T>,
                                 static_cast<index_t>(indices)...))
      return *sink();
    return data_[offset_of(static_cast<index_t>(indices)...)];
  }

  template <detail::index_checking Checks = detail::checks_of_build>
  [[gnu::always_inline]] PLACID_FUNCTION T& operator[](index_t i) const
    requires(N == 1)
  {
    return operator()<Checks>(i);
  }

  /// combine(indices..., value) applies the operator of an accumulate() access to that cell,
  /// atomically.
  template <detail::index_checking Checks = detail::checks_of_build, class... Arguments>
    requires(sizeof...(Arguments) == N + 1 && !std::is_const_v<T> && detail::combinable<T>)
  PLACID_FUNCTION void combine(Arguments... arguments) const {
    (void)update<Checks, true, 0>(arguments...);
  }

  /// fetch_add(indices..., value) adds to a cell of an rw() access atomically, and returns what was
  /// there.
  template <detail::index_checking Checks = detail::checks_of_build, class... Arguments>
    requires(sizeof...(Arguments) == N + 1 && !std::is_const_v<T> && detail::combinable<T>)
  // NOLINTNEXTLINE(modernize-use-nodiscard): a caller may only want to add
  PLACID_FUNCTION std::remove_const_t<T> fetch_add(Arguments... arguments) const {
    return update<Checks, false, 0>(arguments...);
  }

  /// The region that the access declared.
  [[nodiscard]] PLACID_FUNCTION box<N> bounds() const { return bounds_; }
  [[nodiscard]] PLACID_FUNCTION index_t size() const { return bounds_.size(); }
  [[nodiscard]] PLACID_FUNCTION index_t extent(int d) const { return bounds_.extent(d); }

  /// The region's first element; null if the region is empty.
  [[nodiscard]] PLACID_FUNCTION T* data() const { return data_; }

  /// Elements between neighbours in dimension d. It may differ from one task to the next.
  [[nodiscard]] PLACID_FUNCTION index_t stride(int d) const { return stride_[d]; }

private:
  template <class, int>
  friend class view;
  friend struct detail::view_tuning;

  friend bool is_checked_view(const view& cells) {
    return cells.tail_.checked_by != detail::checker::nobody;
  }

  template <class... Indices>
  [[nodiscard]] PLACID_FUNCTION index_t offset_of(Indices... indices) const {
    index_t offset = origin_;
    [[maybe_unused]] int d = 0;
    ((offset += indices * stride_[d++]), ...);
    return offset;
  }

  /// Where a kernel's stray access goes.
  [[nodiscard]] PLACID_FUNCTION T* sink() const {
    constexpr bool is_too_large = sizeof(T) > sizeof(detail::index_record::sink);
    constexpr bool is_too_aligned = alignof(T) > alignof(detail::index_record);
    return is_too_large || is_too_aligned ? data_ : reinterpret_cast<T*>(tail_.record()->sink);
  }

  /// Moves the N indices behind the value one by one, and then combines, or else adds.
  template <detail::index_checking Checks, bool Combines, int Moved, class First, class... Rest>
  [[nodiscard]] PLACID_FUNCTION auto update(First first, Rest... rest) const {
    if constexpr (Moved < N) {
      static_assert(std::is_integral_v<First>,
                    "combine and fetch_add take the indices, then the value");
      return update<Checks, Combines, Moved + 1>(rest..., static_cast<index_t>(first));
    } else {
      constexpr auto use = Combines ? detail::use_kind::combining : detail::use_kind::adding;
      if (!detail::may_use<Checks>(tail_, use, rest...)) return T{};
      return detail::atomic_combine(Combines ? tail_.combines : detail::operator_code::sum,
                                    data_ + offset_of(rest...), static_cast<T>(first));
    }
  }

  // The library writes these members as consecutive words: see runtime/plan/views.hpp.
  T* data_ = nullptr;
  index_t origin_ = 0;  // of index (0, 0, ...), in elements from data_
  box<N> bounds_;
  detail::point<N> stride_;
  detail::view_tail tail_;
};

}  // namespace placid
