// Resolves where a step runs and where its data is, and checks that one can reach the other.
#pragma once

#include <vector>

#include "lower/call_checks.hpp"

namespace placid::detail {

/// A place's own memory, or else that of a composite or an extension beside it.
struct resolved_place {
  place_id place;
  const data_place* space = nullptr;
};

class place_resolver {
public:
  place_resolver(const topology& machine, const call_checks& checks)
      : machine_(machine), checks_(checks) {}

  void begin_call() { composed_.clear(); }

  [[nodiscard]] place_id default_processor() const {
    return machine_.device_count() > 0 ? place_id::device(0) : place_id::host();
  }
  /// An affine or automatic place is `affine`. The array, if given, is named in a refusal.
  resolved_place resolve(const data_place& place, resolved_place affine,
                         const array_handle* array = nullptr);
  /// Checks that the place exists and that the body has a form for it. Returns the memory of its
  /// affine accesses, which may point to `affine`.
  resolved_place resolve(const exec_place& place, const task_forms& forms, data_place& affine);

  /// Puts a request in the composite or extension that it names, if any, and checks its reach.
  void settle(request& made, const data_place* space) {
    if (space != nullptr && !made.is_token) [[unlikely]]
      space->is_composite() ? settle_in_composite(made, *space) : settle_in_extension(made, *space);
    if (made.place != made.user) check_reach(made, made.place);
  }

private:
  const std::vector<place_id>& members_of(const data_place& composite);
  void settle_in_extension(request& made, const data_place& extension) const;
  void settle_in_composite(request& made, const data_place& composite);
  void check_reach(const request& made, place_id place) const;

  const topology& machine_;
  const call_checks& checks_;
  std::vector<const array_state*> composed_;  // the arrays that the call has at composites
  data_place last_composite_;
  std::vector<place_id> last_members_;
};

inline constexpr const char* takes_no_stream =
    "its body takes no stream; give it one, or use either{...}";

}  // namespace placid::detail
