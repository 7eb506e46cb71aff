// Sends a running operation's kernel to its stream, or to the draft that it is writing.
#pragma once

#include <placid/stream.hpp>
#include <string_view>

#include "driver/graph_driver.hpp"

namespace placid::detail {

/// `action` completes "could not". Throws device_error.
void launch_or_add_to_spec(stream order, const kernel_launch& kernel, std::string_view action);
void launch_round_test(stream order, round_test test);

}  // namespace placid::detail
