// Finds ranks that give different values where all must give the same.
#pragma once

#include <span>

#include "ranks/exchange.hpp"

namespace placid::detail::across {

// A checksum of the values becomes part of the ledger, so the ranks find a difference as they find
// one of calls. Elements whose padding the compiler cannot tell are not compared.

/// Of one element, such as a fill's.
fingerprint checksum_of(const directory& map, std::span<const std::byte> element);

/// Before a call reads these cells. It compares those that each rank's caller has set, in adopted
/// memory or through a guard, and that have not been compared since.
void compare_callers_cells(const rank_context& context, const std::shared_ptr<array_handle>& array,
                           const region& cells);

/// Gives every rank the same bytes in cells of a guard that have no values, and that the caller may
/// therefore skip.
void level_unwritten(const guard_state& guard, std::span<const region> unwritten);

}  // namespace placid::detail::across
