// Why a chain of loops took no further loop.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace placid::detail {

enum class chain_end : std::uint8_t {
  wait,
  other_call,
  whole_array,
  other_dimension,
  alone,
  budget,
  length,
  dropped_array,
  other_work,
  pause,
};

/// As the report and the trace say it, after "ended by".
constexpr std::string_view name_of(chain_end reason) {
  constexpr auto names = std::to_array<std::string_view>(
      {"a wait, or a look at the data", "a call that cannot be tiled",
       "a loop that needs an array whole, or a reduction's result",
       "a loop that is cut across another dimension", "a loop that is tiled alone", "the budget",
       "its length", "the end of one of its arrays", "a loop that waits for other work",
       "a pause in the program"});
  static_assert(names.size() == static_cast<std::size_t>(chain_end::pause) + 1);
  return names[static_cast<std::size_t>(reason)];
}

}  // namespace placid::detail
