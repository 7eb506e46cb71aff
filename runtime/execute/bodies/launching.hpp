// Sends a running operation's kernel to its stream, or to the graph spec that is being written.
#pragma once

#include <placid/stream.hpp>
#include <string_view>

#include "driver/graph_driver.hpp"

namespace placid::detail {

inline constexpr index_t warp_threads = 32;
inline constexpr index_t most_x_blocks = (index_t{1} << 31) - 1;

/// Throws a device_error that says "could not <action>" if the driver refuses.
void launch_or_add_to_spec(stream order, const kernel_launch& kernel, std::string_view action);
/// By one kernel, however many they are. The copies are independent, and none is listed.
void launch_copies(stream order, shape_list shapes);
void launch_round_test(stream order, round_test test);

/// A multiprocessor holds too few blocks to be filled by short ones. So teams that divide a warp
/// share a block, up to this many.
unsigned teams_in_block(unsigned threads);

/// Opts in to that much on the stream's GPU. If there is not that much, the launch says so.
void allow_shared_memory(stream order, void* kernel, unsigned bytes);

}  // namespace placid::detail
