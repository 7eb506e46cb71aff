// Escapes as few characters as it can, so that other programs show most names as they are.
#include "hdf5/format.hpp"

#include <algorithm>
#include <array>
#include <placid/error.hpp>

#include "base/text.hpp"

namespace placid::detail {

namespace {

struct escape {
  char plain;
  std::string_view stored;
};

constexpr std::array<escape, 4> escapes{{{'/', "%2F"}, {'\0', "%00"}, {'.', "%2E"}, {'%', "%25"}}};

const escape* escape_at_start_of(std::string_view text) {
  const auto* found = std::ranges::find(escapes, text.substr(0, 3), &escape::stored);
  return found != escapes.end() ? found : nullptr;
}

}  // namespace

std::string stored_name(std::string_view name) {
  // HDF5 would put a much longer one among the cells, and so outside the file's header.
  constexpr std::size_t longest = 1024;
  if (name.empty() || name.size() > longest)
    throw usage_error(concat("a name has ", name.size(), " bytes, but must have 1 to ", longest));
  std::string stored;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const bool is_special = name[at] == '/' || name[at] == '\0' || name == "." ||
                            escape_at_start_of(name.substr(at)) != nullptr;
    stored += is_special ? std::ranges::find(escapes, name[at], &escape::plain)->stored
                         : name.substr(at, 1);
  }
  return stored;
}

std::string users_name(std::string_view stored) {
  std::string name;
  while (!stored.empty()) {
    const escape* found = escape_at_start_of(stored);
    name += found != nullptr ? found->plain : stored.front();
    stored.remove_prefix(found != nullptr ? found->stored.size() : 1);
  }
  return name;
}

}  // namespace placid::detail
