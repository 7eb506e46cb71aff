// Finds ranks that give different values where all must give the same.
#pragma once

#include <span>

#include "ranks/rank_context.hpp"

namespace placid::detail::across {

// A checksum of the values goes into the call hash log, so ranks find different values just as they
// find different calls. Elements whose padding the compiler cannot identify are not compared.

/// The checksum of one element, such as a fill's value.
fingerprint checksum_of(const directory& map, std::span<const std::byte> element);

/// Called before a call reads `cells`. It compares those that each rank's caller has set, in
/// adopted memory or through a guard, and that have not been compared since.
void compare_callers_cells(const rank_context& context, const std::shared_ptr<array_handle>& array,
                           const region& cells);

/// Fills a guard's unwritten cells with fixed bytes, so that the ranks' checksums still agree if
/// the caller skips those cells.
void fill_unwritten(const guard_state& guard, std::span<const region> unwritten);

}  // namespace placid::detail::across
