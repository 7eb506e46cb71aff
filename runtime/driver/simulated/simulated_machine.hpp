// The hardware that the simulated driver plays.
#pragma once

#include <algorithm>
#include <placid/machine.hpp>

#include "driver/driver.hpp"

namespace placid::detail {

inline bool has_pair(const std::vector<gpu_pair>& pairs, int a, int b) {
  return std::ranges::count(pairs, gpu_pair(a, b)) + std::ranges::count(pairs, gpu_pair(b, a)) > 0;
}

struct simulated_machine {
  int gpus = 1;
  std::size_t memory = std::size_t{1} << 30;
  bool peers = true;
  /// Machines with different seeds also have different GPUs, as their UUIDs tell.
  std::uint64_t seed = 1;
  /// Links between GPUs whose ordinals have the same quotient by this are faster than the others.
  int island = 1;
  /// If not, memory is only addresses, and reads as zeros.
  bool backs_memory = true;
  std::vector<gpu_pair> unlinked{};
  int cuda_version = 13000;
  simulated_node node{};

  [[nodiscard]] driver_info describe() const;

  friend bool operator==(const simulated_machine&, const simulated_machine&) = default;
};

}  // namespace placid::detail
