// In a build without MPI, each process checks all of its machine by itself.
#include "ranks.hpp"

namespace info {

std::optional<int> join_ranks() {
  return std::nullopt;
}

placid::machine share_of_machine() {
  return placid::machine::from_environment();
}

void check_ranks(watchdog& /*timer*/, const std::optional<placid::machine>& /*own*/,
                 findings& /*found*/) {}

std::vector<std::string> gather(const std::string& own) {
  return {own};
}

}  // namespace info
