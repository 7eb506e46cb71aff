// Which steps the host may run in tiles that stay in its caches.
#pragma once

#include <memory>

#include "execute/host/cache_tiler.hpp"
#include "residency/step.hpp"

namespace placid::detail {

/// Whether the step may be in a host chain. It may also begin one if `tiler` finds its accesses
/// large.
bool is_loop_on_large_array(const step& lowered, const cache_tiler& tiler);

/// For such a step, once its requests have their copies.
std::shared_ptr<const large_loop> describe_large_loop(const step& bound, serial_number serial);

}  // namespace placid::detail
