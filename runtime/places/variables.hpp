// The variables that Placid reads, and those that only look like them.
#pragma once

#include <array>
#include <cstddef>
#include <placid/observation.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace placid::detail {

inline constexpr auto known_variables = std::to_array<std::string_view>(
    {"PLACID_MACHINE", "PLACID_BUDGET", "PLACID_REPLAY", "PLACID_TRACE", "PLACID_GRAPH",
     "PLACID_GRAPH_DEPTH", "PLACID_REPORT", "PLACID_CHECK", "PLACID_MPI_DIRECT"});

struct unknown_variable {
  std::string name;
  std::string_view nearest;
  std::size_t edits;  // between the two, in any case

  /// It is a single slip from a known name. Others, such as PLACID_ROOT, may be someone else's.
  [[nodiscard]] bool is_misspelt() const { return edits <= 1; }
  [[nodiscard]] std::string message() const;
};

/// Those that are set and begin with PLACID_, or nearly have a known name.
std::vector<unknown_variable> unknown_variables();
/// Throws usage_error for one of those that is misspelt.
void refuse_misspelt_variables();

/// Returns `wanted`, overridden by the environment variables that are set. Throws usage_error.
observation with_environment(observation wanted);

}  // namespace placid::detail
