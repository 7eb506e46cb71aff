// placid-info --check: runs the programs with known answers, and finds what avoids a failure.
#pragma once

#include <functional>
#include <placid/machine.hpp>
#include <string>
#include <vector>

#include "watchdog.hpp"

namespace info {

struct check_result {
  enum class outcome : std::uint8_t { passed, skipped, failed };

  std::string name;
  outcome found = outcome::passed;
  std::string why{};
  /// Variables that avoid it and the failures before it, if any were found.
  std::string avoided_by{};
  /// If it does not pass under those, but cannot run: why not.
  std::string then_skipped{};
};

/// Runs one check, and turns what it throws into its result.
check_result run_check(watchdog& timer, const std::string& name, const std::function<void()>& body);

/// All that concern one process. `text` is that of PLACID_MACHINE.
std::vector<check_result> check_machine(watchdog& timer, const placid::machine& wanted,
                                        std::string_view text);

}  // namespace info
