// The trials that a driver has passed, so that only the first runtime on it pays for them.
#pragma once

#include <mutex>
#include <set>
#include <vector>

namespace placid::detail {

class passed_trials {
public:
  /// Runs the trial of these locations, unless it has passed before. It fails by throwing. Only
  /// the trial of host pages names a location of the host, so the two kinds stay apart.
  template <class Trial>
  void require(const std::vector<int>& locations, Trial trial) {
    const std::scoped_lock held(lock_);
    if (passed_.contains(locations)) return;
    trial();
    passed_.insert(locations);
  }

private:
  std::mutex lock_;
  std::set<std::vector<int>> passed_;
};

}  // namespace placid::detail
