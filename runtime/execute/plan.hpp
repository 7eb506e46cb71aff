// The operations that some calls were planned as, and the edges between them.
#pragma once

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
class held_plan {
public:
  explicit held_plan(executor& runner) : executor_(runner) {}
  held_plan(const held_plan&) = delete;
  held_plan& operator=(const held_plan&) = delete;
  ~held_plan() {
    for (operation* each : ready_) executor_.start(each);
  }

  void add(operation& op, std::span<operation* const> predecessors);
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
