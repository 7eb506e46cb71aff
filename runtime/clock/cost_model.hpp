// How long operations take on a machine with a virtual clock.
#pragma once

#include <placid/virtual_clock.hpp>
#include <string>
#include <unordered_map>

#include "execute/operation.hpp"

namespace placid::detail {

class cost_model {
public:
  explicit cost_model(const virtual_clock& stated);

  /// How long the submitting thread spends on the operation.
  [[nodiscard]] double seconds_to_submit(const operation& op) const;
  /// How long the operation runs, once it has its device, link or core.
  double seconds_to_run(const operation& op);
  /// How many tasks and parts of loops have had no stated cost.
  [[nodiscard]] std::size_t unstated() const { return unstated_; }

private:
  [[nodiscard]] double speed_of(place_id device) const;
  [[nodiscard]] double seconds_to_touch(place_id processor, std::size_t bytes) const;
  [[nodiscard]] double seconds_to_copy(const operation& op) const;

  const virtual_clock& stated_;
  std::unordered_map<std::string, const task_cost*> costs_;  // by normalised name
  std::size_t unstated_ = 0;
};

}  // namespace placid::detail
