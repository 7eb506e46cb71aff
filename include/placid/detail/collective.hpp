// An operator with its types erased, for combining the values of several ranks.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace placid::detail {

/// As combine_bytes().
using byte_combiner =
    std::function<void(const std::byte* low, const std::byte* high, std::span<std::byte> into)>;

}  // namespace placid::detail
