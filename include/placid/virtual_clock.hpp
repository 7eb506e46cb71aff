// The speeds of a simulated machine, from which a runtime predicts a program's time.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace placid {

/// How long the tasks of one name take. For a loop, it is the time of one iteration.
struct task_cost {
  std::string name;    ///< case and spaces do not matter
  double seconds = 0;  ///< on a device of speed 1, or on the host
  /// On the host, if that differs. Without it, an `either` task takes 1000 times as long there.
  std::optional<double> host_seconds{};

  friend bool operator==(const task_cost&, const task_cost&) = default;
};

/// The defaults are near those of H100s on NVLink. Links and memory are in bytes a second.
struct virtual_clock {
  /// Nothing runs, nothing is copied, and no memory is touched. Values mean nothing.
  bool skips_bodies = false;
  /// By device; 1 for those left out.
  std::vector<double> speeds{};
  double host_link = 25.0 * (1 << 30);       ///< of each device, each way
  double peer_link = 300.0 * (1 << 30);      ///< into each device, and out of it
  double memory_speed = 2560.0 * (1 << 30);  ///< decides the time of tasks without a cost
  double launch_seconds = 4e-6;              ///< that submitting takes, for each kernel or copy
  std::vector<task_cost> costs{};

  friend bool operator==(const virtual_clock&, const virtual_clock&) = default;
};

}  // namespace placid
