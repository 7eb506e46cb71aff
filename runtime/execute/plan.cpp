// Describes each held operation as it is committed.
#include "execute/plan.hpp"

#include <algorithm>

namespace placid::detail {

void held_plan::add(operation& op, std::span<operation* const> predecessors) {
  planned_operation made{op.kind, op.name, op.processor, op.bytes, op.processor, op.processor, {}};
  if (op.kind == operation_kind::transfer) {
    const auto& moved = op.payload_as<transfer>();
    std::tie(made.bytes, made.from, made.to) =
        std::tuple(moved.shape.bytes(), moved.from, moved.to);
  }
  for (const operation* earlier : predecessors) {
    const auto found =
        std::ranges::lower_bound(operations_, earlier->serial, {}, &operation::serial);
    if (found != operations_.end() && *found == earlier)
      made.after.push_back(found - operations_.begin());
  }
  operations_.push_back(&op);
  plan_.push_back(std::move(made));
}

}  // namespace placid::detail
