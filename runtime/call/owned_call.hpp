// A call that outlives its caller, to be submitted again.
#pragma once

#include <vector>

#include "arrays/array_handle.hpp"
#include "call/call_copy.hpp"
#include "execute/graphs/recorded_body.hpp"

namespace placid::detail {

/// A copy of a call with its body. It keeps its arrays alive, and whatever the body captures.
class owned_call : immovable {
public:
  /// Region functions are called once for each part, and their answers kept.
  /// Throws usage_error if the body could not start afresh in each round, unless it `runs_once`.
  owned_call(const call_view& given, bool runs_once);

  /// Moves the given call's body in, under the engine's lock. Until then, view() borrows it.
  void take_body();
  /// From now on it does not keep its arrays alive, so it must not be lowered once one has ended.
  void borrow_arrays();
  /// For one more submission, which leaves the body as it is.
  [[nodiscard]] call_view view() const;

  /// Throws usage_error if an array that held the loop's box has shrunk, and no longer does.
  void require_covered() const;

private:
  call_copy call_;
  recorded_body::stand_in body_;
  std::vector<const array_handle*> covering_;  // the arrays that held the loop's box
};

}  // namespace placid::detail
