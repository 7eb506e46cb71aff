// Knows the budgets, and refuses work that could never fit, whatever was evicted.
#pragma once

#include <placid/budget.hpp>
#include <span>
#include <unordered_map>
#include <vector>

#include "lower/place_resolver.hpp"
#include "plan/work.hpp"

namespace placid::detail {

class fit_check {
public:
  fit_check(const topology& machine, const call_checks& checks);

  /// Returns the memories that the place stands for, each with its extension if it has one.
  std::vector<std::pair<place_id, data_place>> set_budget(const data_place& place,
                                                          std::size_t bytes);

  [[nodiscard]] std::size_t budget_at(place_id place) const { return budgets_[place.index()]; }
  /// The most that one task may need at a place.
  [[nodiscard]] std::size_t limit_at(place_id place) const {
    const std::size_t budget = place == place_id::host() ? no_budget : budget_at(place);
    return std::min(budget, machine_.capacity(place));
  }
  /// The most that one request for the array needs at one place, in whole pages if it is a
  /// composite.
  static std::size_t most_for(const array_state& array) { return array.bytes + 2 * mib; }
  // For these two, false may mean only that the call must be lowered to tell.
  [[nodiscard]] bool fits_everywhere(std::size_t bytes) const {
    return bytes <= least_limit_ && (guarded_.empty() || !has_budgets_);
  }
  [[nodiscard]] bool surely_fits(place_id place, std::size_t bytes) const {
    return bytes <= limit_at(place) && (guarded_.empty() || !has_budgets_);
  }

  /// The copy that a guard points into cannot be evicted, so later tasks must fit beside it.
  void set_guarded(guard_state& held, instance* copy);

  [[nodiscard]] bool has_budgets() const { return has_budgets_; }
  /// Throws out_of_memory unless these steps can all be bound at once.
  void check(std::span<step> steps);
  /// The same for steps that take turns. The largest comes first, so its refusal says what would
  /// do.
  void check_in_turn(work& lowered);
  /// What is left of a place's limit beside live guards.
  [[nodiscard]] std::size_t room_at(place_id place) const {
    return limit_at(place) - std::min(limit_at(place), guarded_bytes({place}));
  }

  /// While it is set, check() passes everything.
  bool is_waived = false;

private:
  [[nodiscard]] bool is_served(const request& wanted) const;
  [[nodiscard]] std::size_t guarded_bytes(resolved_place where) const;
  void check_each_place() const;
  void check_at(const std::string& name, std::span<request*> wanted, resolved_place where,
                std::size_t limit, bool is_budget) const;

  const topology& machine_;
  const call_checks& checks_;
  std::vector<std::size_t> budgets_;  // by place
  std::unordered_map<data_place, std::size_t> extension_budgets_;
  std::size_t least_limit_ = no_budget;  // that there has been, anywhere
  bool has_budgets_ = false;
  std::vector<request*> gathered_;
  std::unordered_map<const instance*, const array_state*> guarded_;
};

}  // namespace placid::detail
