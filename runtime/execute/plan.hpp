// The operations that some calls were planned as, and the edges between them.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "execute/executor.hpp"

namespace placid::detail {

struct planned_operation {
  operation_kind kind;
  std::string name;
  place_id processor;
  std::size_t bytes;  // that a transfer moves, or that a task's accesses name
  place_id from;      // of a transfer; both are the processor for other kinds
  place_id to;
  std::vector<std::size_t> after;  // its direct predecessors, by their positions in the plan
};

/// In the order planned. It is a plain value, which outlives the operations.
using plan = std::vector<planned_operation>;

/// Collects the operations of a submit_context, and starts them only when it ends. Until then none
/// of them can finish, so their edges do not depend on timing, and they can be run in other ways.
class held_plan : immovable {
public:
  explicit held_plan(executor& runner) : executor_(runner) {}
  ~held_plan() {
    operation* first = nullptr;
    operation** end = &first;
    for (operation* each : operations_) {
      if (each->blockers.fetch_sub(1, std::memory_order_acq_rel) == 1)
        *std::exchange(end, &each->next_ready) = each;
    }
    *end = nullptr;
    executor_.start(first);
  }

  /// The operation's `blockers` count this plan.
  void add(operation& op, std::span<operation* const> predecessors) {
    planned_operation made{op.kind,      op.name, op.processor, op.bytes, op.processor,
                           op.processor, {}};
    if (op.kind == operation_kind::transfer) {
      const auto& moved = op.payload_as<transfer>();
      std::tie(made.bytes, made.from, made.to) = std::tuple(moved.bytes(), moved.from, moved.to);
    }
    for (operation* earlier : predecessors) {
      const auto found =
          std::ranges::lower_bound(operations_, earlier->serial, {}, &operation::serial);
      if (found != operations_.end() && *found == earlier) {
        made.after.push_back(found - operations_.begin());
      } else {
        outside_.emplace_back(earlier, earlier->occupant);
      }
    }
    operations_.push_back(&op);
    plan_.push_back(std::move(made));
  }

  [[nodiscard]] std::span<operation* const> operations() const { return operations_; }
  /// The other operations that they follow, each with its `occupant`.
  [[nodiscard]] const auto& predecessors_outside() const { return outside_; }
  [[nodiscard]] const plan& value() const { return plan_; }

private:
  executor& executor_;
  std::vector<operation*> operations_;
  std::vector<std::pair<operation*, serial_number>> outside_;
  plan plan_;
};

}  // namespace placid::detail
