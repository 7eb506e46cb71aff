// Finds the places that could take a call that names device_auto().
#pragma once

#include <vector>

#include "lower/lowering.hpp"
#include "placement/placement_estimator.hpp"

namespace placid::detail {

/// Used under the engine's lock. It describes one call at a time.
class place_candidates {
public:
  place_candidates(const topology& machine, lowering& calls)
      : machine_(machine), lowering_(calls) {}

  /// Lists the places that the call's body has a form for.
  void describe(const call_view& call);
  /// Drops the places where lowering would refuse the call. If none is left, it throws the error
  /// from the place with the most memory.
  void keep_possible(const call_view& call, check_mode mode);

  [[nodiscard]] const open_task& task() const { return task_; }
  [[nodiscard]] std::span<const place_id> places() const { return places_; }

private:
  void add_need(const access_data& access, const call_view& call);

  const topology& machine_;
  lowering& lowering_;
  open_task task_;
  bool is_plain_ = true;  // only its size could keep it from a place
  std::vector<place_id> places_;
};

/// The call as if it had named that place.
inline call_view placed(call_view call, place_id where) {
  call.place = exec_place::device(where.ordinal());
  call.is_automatic = false;
  return call;
}

}  // namespace placid::detail
