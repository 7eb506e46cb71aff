// What a view does with an index outside its region.
#pragma once

#include <cstdint>
#include <placid/box.hpp>
#include <placid/macros.hpp>
#include <placid/operators.hpp>
#include <type_traits>

// Marks a function that calls a user's body. Once inlined there, a body whose views have no records
// loses its tests of indices. Clang's attribute goes one call deep. GCC's goes all the way down, so
// host_loop.hpp uses it with care.
#ifdef __clang__
#define PLACID_INLINES_BODY __attribute__((flatten))
#else
#define PLACID_INLINES_BODY
#endif

namespace placid::detail {

/// What a source file's build lets the runtime check. Code for the host can always be checked,
/// since a loop whose views have no records runs a version without the test.
enum class index_checking : std::uint8_t {
  never,         // the body does not index C++ views
  in_host_code,  // an optimised build
  in_kernels,    // the same with -DPLACID_CHECK, which adds the test to kernels
  always,        // an unoptimised build, which is checked without asking
};

/// A template argument of what differs, so that the linker never takes one build for another.
#if !defined(__OPTIMIZE__)
inline constexpr index_checking checks_of_build = index_checking::always;
#elif defined(PLACID_CHECK)
inline constexpr index_checking checks_of_build = index_checking::in_kernels;
#else
inline constexpr index_checking checks_of_build = index_checking::in_host_code;
#endif

/// How a body uses a cell. The first three are references that can write.
enum class use_kind : std::uint8_t {
  number,
  truth,  // a bool
  whole,  // a struct, or anything else that is long or has parts
  reading,
  adding,     // by fetch_add
  combining,  // by view::combine
};

template <class T>
inline constexpr use_kind use_of_reference =
    std::is_const_v<T>                      ? use_kind::reading
    : std::is_same_v<T, bool>               ? use_kind::truth
    : std::is_scalar_v<T> && sizeof(T) <= 8 ? use_kind::number
                                            : use_kind::whole;

/// The cells that one checked view may use, in memory that its task can address.
struct alignas(64) index_record {
  int is_hit;
  int rank;
  /// For faces(): an index may leave the piece in only one dimension.
  bool lacks_corners;
  /// For accumulate().
  bool only_combines;
  /// Its number among the views that are watched for races, from 1. Otherwise 0.
  int watched;
  /// For via(): the only indices allowed along this dimension, as their distances from `lo`.
  int listed_dimension;
  const index_t* listed;
  index_t listed_count;
  /// For a guard: its array's name.
  const char* guarded;
  index_t lo[max_rank];
  index_t hi[max_rank];
  index_t piece_lo[max_rank];
  index_t piece_hi[max_rank];
  index_t at[max_rank];  // the first stray index
  /// A kernel cannot stop, so its stray reads and writes go here.
  alignas(64) unsigned char sink[128];

  /// `combines` says that the use is a call of view::combine.
  template <int N>
  [[nodiscard]] PLACID_FUNCTION bool admits(const index_t* cell, bool combines) const {
    bool is_inside = combines || !only_combines;
    int beside_piece = 0;
    for (int d = 0; d < N; ++d) {
      is_inside = is_inside && lo[d] <= cell[d] && cell[d] < hi[d];
      if (N > 1 && lacks_corners && (cell[d] < piece_lo[d] || cell[d] >= piece_hi[d]))
        ++beside_piece;
    }
    is_inside = is_inside && beside_piece < 2;
    for (int d = 0; d < N && listed != nullptr; ++d)
      is_inside = is_inside && (d != listed_dimension || is_listed(cell[d] - lo[d]));
    return is_inside;
  }

  [[nodiscard]] PLACID_FUNCTION bool is_listed(index_t distance) const {
    index_t first = 0;
    for (index_t left = listed_count; left > 1; left -= left / 2)
      first += listed[first + left / 2] <= distance ? left / 2 : 0;
    return listed[first] == distance;
  }
};

/// A kernel cannot address a record at the host, and must not check a view that has one.
enum class checker : std::uint8_t { nobody, host_code, any_code };

/// The last word of a view: the operator of an accumulate(), and the view's record if it has one.
/// Its members are plain scalars, so that the compiler can tell when nobody checks.
struct view_tail {
  operator_code combines{};
  checker checked_by = checker::nobody;
  std::uint16_t high = 0;  // of the record's address, in units of its alignment
  std::uint32_t low = 0;

  void set_record(const void* record, checker used_by) {
    const std::uintptr_t line = reinterpret_cast<std::uintptr_t>(record) / alignof(index_record);
    checked_by = used_by;
    high = static_cast<std::uint16_t>(line >> 32U);
    low = static_cast<std::uint32_t>(line);
  }

  [[nodiscard]] PLACID_FUNCTION index_record* record() const {
    const std::uintptr_t line = std::uintptr_t{high} << 32U | low;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<index_record*>(line * alignof(index_record));
  }
};

// The host's test is in the library, for 0 to 4 indices of type index_t. Both are declared to leave
// memory alone if they return, so a caller's loads stay in its registers. A race_watch does change
// a cell, but only at an iteration's first use of it, when no register can have it yet.

template <class... Indices>
[[gnu::pure]] bool strays(const index_record& record, use_kind use, Indices... at) noexcept;

/// Notes the index in the record, and leaves the body. For a guard it throws usage_error.
template <class... Indices>
[[noreturn, gnu::cold]] void throw_stray(index_record& record, Indices... at);

/// A record that admits no index.
const index_record* record_of_released_guard();

/// False if the cell must not be used. On the host, it throws instead.
template <index_checking Checks, class... Indices>
[[gnu::always_inline]] PLACID_FUNCTION inline bool may_use(const view_tail& tail, use_kind use,
                                                           Indices... at) {
#ifdef __CUDA_ARCH__
  if constexpr (Checks != index_checking::in_host_code) {
    if (tail.checked_by != checker::any_code) return true;
    index_record& record = *tail.record();
    const index_t cell[] = {at..., 0};
    if (record.admits<sizeof...(at)>(cell, use == use_kind::combining)) return true;
    if (atomicExch(&record.is_hit, 1) == 0) {
      for (int d = 0; d < static_cast<int>(sizeof...(at)); ++d) record.at[d] = cell[d];
    }
    return false;
  }
#else
  // The question makes GCC readier to inline a body where the answer would be yes.
  if (__builtin_constant_p(tail.checked_by) && tail.checked_by == checker::nobody) return true;
  if (tail.checked_by != checker::nobody) [[unlikely]] {
    if (strays(*tail.record(), use, at...)) throw_stray(*tail.record(), at...);
  }
#endif
  return true;
}

}  // namespace placid::detail
