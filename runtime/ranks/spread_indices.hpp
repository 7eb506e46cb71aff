// Finds what a call's via() and segments() name, on every rank.
#pragma once

#include "ranks/exchange.hpp"

namespace placid::detail::across {

/// The iterations of a part along the first dimension, and the rank that runs it, or every_rank.
struct ranked_part {
  row_run iterations;
  int rank;
};

/// Calls local() on every rank. If it throws on any, this throws on all.
using collective_runner =
    std::function<void(const call_stamp&, const std::function<void()>& local)>;

/// Each rank reads only the indices of its own parts, and then tells the others what those name.
/// Nothing is sent if that is known. It throws as index_reader does, on all ranks alike.
void read_indices(const rank_context& context, const call_view& call,
                  std::span<const ranked_part> parts, const collective_runner& collectively);

}  // namespace placid::detail::across
