// Brings cells to the host, or to a stream, for the caller: acquire and get.
#pragma once

#include "engine/session.hpp"

namespace placid::detail {

/// Nothing ever waits for a guard: a task that would have to is refused.
guard_pointer acquire(engine& core, const access_data& access, std::byte* packed_view,
                      const stream* order);
void read_value(engine& core, const access_data& scalar, std::span<std::byte> value);

}  // namespace placid::detail
