// What Placid adds to HDF5: a version, and a way to store any name. docs/checkpoints.md states
// both.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace placid::detail {

inline constexpr const char* format_attribute = "placid_format";
inline constexpr std::int64_t format_version = 1;

/// The name of a dataset or an attribute, in a form that HDF5 takes for neither a path nor the end
/// of the text. Throws usage_error if it is empty or too long.
std::string stored_name(std::string_view name);
/// The reverse.
std::string users_name(std::string_view stored);

}  // namespace placid::detail
