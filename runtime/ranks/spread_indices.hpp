// Finds what a call's via() and segments() name, on every rank.
#pragma once

#include "ranks/spread_call.hpp"

namespace placid::detail::across {

/// Calls local() on every rank. If it throws on any, this throws on all.
using collective_runner =
    std::function<void(const call_stamp&, const std::function<void()>& local)>;

/// Each rank reads only the indices of its own parts, and then tells the others what those name.
/// Nothing is sent if that is known. It throws as index_reader does, on all ranks alike. `call` was
/// checked as timeless. One that is checked afterwards knows what its indices name.
void read_indices(const rank_context& context, const spread_call& call,
                  const collective_runner& collectively);

}  // namespace placid::detail::across
