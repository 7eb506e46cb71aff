// Sends a running operation's kernel to its stream, or to the graph spec that is being written.
#pragma once

#include <placid/stream.hpp>
#include <string_view>

#include "driver/graph_driver.hpp"

namespace placid::detail {

/// Throws a device_error that says "could not <action>" if the driver refuses.
void launch_or_add_to_spec(stream order, const kernel_launch& kernel, std::string_view action);
void launch_round_test(stream order, round_test test);

}  // namespace placid::detail
