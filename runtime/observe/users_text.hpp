// Users' names, made fit for a file or a screen.
#pragma once

#include <string>
#include <string_view>

namespace placid::detail {

/// With U+FFFD for each byte that is not UTF-8.
std::string valid_utf8(std::string_view text);
/// The same, with control characters shown as "\n" or "\x1b".
std::string one_line(std::string_view text);

}  // namespace placid::detail
