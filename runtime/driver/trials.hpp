// Trials of what a driver offers, but may not deliver. Each throws placid::error if it fails,
// and does nothing if the driver has passed it before.
#pragma once

#include <map>
#include <vector>

#include "driver/scopes.hpp"

namespace placid::detail {

/// Makes one page at a host location, and grants it to the host and these GPUs. It needs no
/// context.
void try_host_pages(driver& owner, int location, std::vector<int> gpus);

/// Keeps the contexts that it has needed until it ends, since making one is slow.
class link_trials : immovable {
public:
  explicit link_trials(driver& owner) : driver_(owner) {}

  /// Has a kernel on each of the two GPUs read and write the other's pages, and compares the bytes.
  void try_link(int a, int b);

private:
  driver& driver_;
  std::map<int, retained_context> contexts_;
};

}  // namespace placid::detail
