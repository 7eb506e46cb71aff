// placid-info --check as the ranks that mpirun starts. Alone, it is one rank and starts no MPI.
#pragma once

#include <optional>

#include "findings.hpp"

namespace info {

/// Starts MPI, if a launcher started this process. Returns its rank then.
std::optional<int> join_ranks();

// The rest are collective, and only for a process that has joined.

/// This rank's share of PLACID_MACHINE's machine.
placid::machine share_of_machine();
/// Adds the checks and speeds of messages, unless some rank has no machine.
void check_ranks(watchdog& timer, const std::optional<placid::machine>& own, findings& found);
/// At rank 0, the text of every rank.
std::vector<std::string> gather(const std::string& own);

}  // namespace info
