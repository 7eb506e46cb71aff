// How much memory one account may use.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <placid/budget.hpp>

#include "places/topology.hpp"

namespace placid::detail {

/// The *budget* is the user's limit. The *ceiling* is what the driver is expected to give. It comes
/// down when an allocation fails, and goes back up when other libraries free memory.
class memory_limits {
public:
  memory_limits(const topology& machine, place_id place, memory_kind kind, bool is_extension);

  [[nodiscard]] std::size_t budget() const { return budget_; }
  [[nodiscard]] std::size_t limit() const { return std::min(budget_, ceiling_); }
  void set_budget(std::size_t bytes) { budget_ = bytes; }

  [[nodiscard]] bool is_ceiling_lowered() const { return available_.has_value(); }
  /// An allocation has failed, while the account was using `load` bytes and had taken `held`.
  void lower_ceiling(std::size_t load, std::size_t held);
  /// The GPU has only this much for the account, counting what that has taken. Returns whether the
  /// ceiling came down.
  bool lower_ceiling_to_fit(std::size_t available);
  void raise_ceiling_to(std::size_t bytes) { ceiling_ = std::max(ceiling_, bytes); }
  /// Raises a lowered ceiling by what the GPU has got back since. The account has `held` bytes
  /// there.
  void follow_gpu(std::size_t held);
  void reset_ceiling();

  /// For a device. Empty if the driver cannot tell.
  [[nodiscard]] std::optional<std::size_t> free_on_gpu() const;

private:
  [[nodiscard]] std::size_t margin() const;

  const topology& machine_;
  place_id place_;
  std::size_t first_ceiling_ = no_budget;
  std::size_t ceiling_ = no_budget;
  std::size_t budget_ = no_budget;
  /// While the ceiling is lowered: the most that the account could have when it was last moved.
  std::optional<std::size_t> available_;
};

}  // namespace placid::detail
