// What a task declares that it reads and writes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <placid/detail/region.hpp>
#include <placid/element.hpp>
#include <placid/operators.hpp>
#include <placid/places.hpp>
#include <placid/relative_region.hpp>
#include <type_traits>
#include <utility>

namespace placid {

namespace detail {
class array_handle;

enum class access_mode : std::uint8_t {
  read,
  write,      // the cells that the body skips keep their values
  overwrite,  // the body sets every cell
  read_write,
  scratch,
};

/// Whether the task needs the old values, so that they must have been written and be sound.
constexpr bool is_reading(access_mode mode) {
  return mode == access_mode::read || mode == access_mode::read_write;
}

/// Whether stale cells are brought to the task's place first.
constexpr bool is_fetching(access_mode mode) {
  return is_reading(mode) || mode == access_mode::write;
}

constexpr bool is_writing(access_mode mode) {
  return mode != access_mode::read && mode != access_mode::scratch;
}

/// For a call that is known to set every cell, such as a fill.
constexpr access_mode setting_all(access_mode mode) {
  return mode == access_mode::write ? access_mode::overwrite : mode;
}

/// Every block that the runtime allocates is aligned to this.
inline constexpr std::size_t block_alignment = 256;

// GCC can warn that a copy of an empty optional reads its value, which is not so (its bug 80635).
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
struct access_data {
  access_data(const std::shared_ptr<array_handle>& whole_array, access_mode how)
      : array(whole_array), mode(how) {}
  access_data(const std::shared_ptr<array_handle>& within, access_mode how, const region& part)
      : array(within), mode(how), whole(false), cells(part) {}
  access_data(const std::shared_ptr<array_handle>& within, access_mode how, relative_rule rule)
      : array(within), mode(how), whole(false), relative(std::move(rule)) {}
  /// Scratch.
  access_data(std::size_t element_bytes, const region& shape)
      : mode(access_mode::scratch),
        whole(false),
        scratch_element_bytes(element_bytes),
        cells(shape) {}

  std::shared_ptr<array_handle> array;  // null for scratch
  access_mode mode;
  bool whole = true;         // or else `relative`, or else `cells`
  operator_code combines{};  // for view::combine
  bool accumulates = false;
  bool is_packed = false;
  data_place place = data_place::affine();
  std::size_t scratch_element_bytes = 0;
  region cells;
  std::optional<relative_rule> relative;
};
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

template <class Access>
Access placed_at(Access access, const data_place& where) {
  access.place = where;
  return access;
}
}  // namespace detail

/// Made by logical_data::read, write, overwrite and rw, and by scratch. T is const for a read, and
/// void for a token. The body receives a view<T, N>; for a std::vector of accesses, a std::span of
/// views.
template <class T, int N = 1>
class data_access : public detail::access_data {
public:
  using access_data::access_data;

  /// The same access, with its copy at `where`.
  [[nodiscard]] data_access at(const data_place& where) const {
    return detail::placed_at(*this, where);
  }
  /// The same access, whose view has no gaps: it is laid out as a new array of just its cells would
  /// be. That may take a copy of them.
  [[nodiscard]] data_access packed() const {
    data_access made = *this;
    made.is_packed = true;
    return made;
  }
};

/// Made by logical_data::reduce. A loop's body receives a T&.
template <class T, class Operator>
struct reduction : detail::access_data {
  Operator combine;
  T identity;

  /// The same access, with the result at `where`.
  [[nodiscard]] reduction at(const data_place& where) const {
    return detail::placed_at(*this, where);
  }
};

/// Made by logical_data::accumulate. The body receives a view<T, N>.
template <class T, int N>
struct accumulation : detail::access_data {
  T identity;

  [[nodiscard]] accumulation at(const data_place& where) const {
    return detail::placed_at(*this, where);
  }
};

/// Uninitialised workspace of `count` elements, for one task.
template <class T>
[[nodiscard]] data_access<T, 1> scratch(index_t count) {
  static_assert(detail::plain_element<T> && alignof(T) <= detail::block_alignment);
  return {sizeof(T), detail::to_region(box<1>(0, count))};
}

}  // namespace placid
