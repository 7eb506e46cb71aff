// A fixture whose runtime is observed.
#pragma once

#include "support/files.hpp"
#include "support/machines.hpp"
#include "support/work.hpp"

namespace placid::testing {

class observed : public on_machine {
protected:
  void observe(const observation& wanted) {
    rt = runtime(machine::parse(GetParam()), {.observe = wanted});
  }
  /// Ends the runtime, which completes its files.
  void end() { rt = runtime(machine::host()); }

  temporary_folder folder;
};

/// A quote, a backslash, a newline, an entity, other scripts, and a byte that is not UTF-8.
inline const std::string awkward_name = "a\"b\\N\n&lt; \xC3\xA9\xE6\xB0\xB4\xFF";

}  // namespace placid::testing
