// What a view does with an index outside its region, in code built with -DPLACID_CHECK.
#pragma once

#include <cstdint>
#include <placid/box.hpp>
#include <placid/macros.hpp>

namespace placid::detail {

/// A template argument of what differs, so that the linker never takes one build for the other.
#ifdef PLACID_CHECK
inline constexpr bool checks_indices = true;
#else
inline constexpr bool checks_indices = false;
#endif

/// One for each checked view, in memory that its task can address.
struct alignas(64) index_record {
  int is_hit;
  /// For faces(): an index may leave `piece` in only one dimension.
  int lacks_corners;
  index_t at[max_rank];  // the first stray index
  index_t piece_lo[max_rank];
  index_t piece_hi[max_rank];
  /// A kernel cannot stop, so its stray reads and writes go here.
  alignas(64) unsigned char sink[128];
};

/// A record's address, in the six bytes that a view has to spare. Zero if there is none.
struct record_address {
  std::uint16_t high = 0;
  std::uint16_t middle = 0;
  std::uint16_t low = 0;

  [[nodiscard]] PLACID_FUNCTION index_record* get() const {
    const std::uintptr_t line = std::uintptr_t{high} << 32U | std::uintptr_t{middle} << 16U | low;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<index_record*>(line * alignof(index_record));
  }
};

/// Notes the index in the record, and leaves the body.
[[noreturn]] void throw_stray(index_record& record, const index_t* at, int rank);

/// Returns false, or on the host throws, unless the view's task declared that cell.
template <int N>
PLACID_FUNCTION bool admits(index_record& record, const box<N>& bounds, const index_t* at) {
  bool is_inside = true;
  int beside_piece = 0;
  for (int d = 0; d < N; ++d) {
    is_inside = is_inside && bounds.lo[d] <= at[d] && at[d] < bounds.hi[d];
    if (N > 1 && record.lacks_corners != 0 &&
        (at[d] < record.piece_lo[d] || at[d] >= record.piece_hi[d]))
      ++beside_piece;
  }
  if (is_inside && beside_piece < 2) return true;
#ifdef __CUDA_ARCH__
  if (atomicExch(&record.is_hit, 1) == 0) {
    for (int d = 0; d < N; ++d) record.at[d] = at[d];
  }
  return false;
#else
  throw_stray(record, at, N);
#endif
}

}  // namespace placid::detail
