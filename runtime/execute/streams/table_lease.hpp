// What keeps one of the kernel_tables in a device's memory.
#pragma once

#include <cstddef>
#include <memory>

namespace placid::detail {

/// The table's address. Whatever may yet launch a kernel on that table keeps one of these. Kernels
/// that have been launched need none.
using table_lease = std::shared_ptr<const std::byte* const>;

}  // namespace placid::detail
