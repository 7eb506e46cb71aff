// The words by which a call is recognised when it comes again.
#pragma once

#include <cstdint>
#include <placid/detail/call_view.hpp>
#include <vector>

#include "geometry/region.hpp"
#include "lower/call_checks.hpp"

namespace placid::detail {

/// Whether a call can be part of a cached step. A body that the runtime cannot see into may block
/// or enqueue anything, and a very long loop should start at once, so those are planned one by one.
inline bool suits_steps(const call_view& call) {
  constexpr index_t most_iterations = index_t{1} << 26;
  if (call.kind == call_kind::task)
    return call.forms->replay == replay_form::launches || call.forms->is_own_message();
  if (call.kind != call_kind::loop)
    return call.kind != call_kind::migrate && call.kind != call_kind::discard;
  return call.forms->make_part != nullptr && is_countable(call.range) &&
         volume(call.range) < most_iterations;
}

/// Calls with equal keys are lowered alike, if their grids and their patches' boxes are equal too,
/// and their region functions give the same answers. A body's captures are not part of it.
class call_key {
public:
  /// Returns false for a call that cannot be part of a step. Otherwise it marks the call's arrays.
  bool read(const call_view& call, const call_checks& checks, std::vector<std::uint64_t>& working);

  [[nodiscard]] std::uint64_t hash() const;
  friend bool operator==(const call_key&, const call_key&) = default;

private:
  std::vector<std::uint64_t> words_;
};

}  // namespace placid::detail
