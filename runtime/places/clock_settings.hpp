// The options of a simulated machine's virtual clock.
#pragma once

#include <placid/machine.hpp>
#include <string_view>

namespace placid::detail {

/// From normalised text. Returns false if the option is not the clock's. Throws usage_error.
bool set_clock_option(machine& parsed, std::string_view key, std::string_view value);
/// Throws usage_error unless the machine's clock, if it has one, makes sense.
void check_clock(const machine& wanted);

}  // namespace placid::detail
