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
    for (operation* each : ready_) executor_.start(each);
  }

  void add(operation& op, std::span<operation* const> predecessors) {
    planned_operation made{op.kind,      op.name, op.processor, op.bytes, op.processor,
                           op.processor, {}};
    if (op.kind == operation_kind::transfer) {
      const auto& moved = op.payload_as<transfer>();
      std::tie(made.bytes, made.from, made.to) = std::tuple(moved.bytes(), moved.from, moved.to);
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
  /// Takes a list that was meant for executor::start.
  void hold(operation* ready) { ready_.push_back(ready); }

  [[nodiscard]] std::span<operation* const> operations() const { return operations_; }
  [[nodiscard]] const plan& value() const { return plan_; }

private:
  executor& executor_;
  std::vector<operation*> operations_;
  std::vector<operation*> ready_;
  plan plan_;
};

}  // namespace placid::detail
