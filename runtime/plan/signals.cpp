// Plans the operations that tell a thread, or a caller's stream, that it may go on.
#include <placid/detail/task_forms.hpp>

#include "plan/planner.hpp"

namespace placid::detail {

operation& planner::begin_signal(waiter* listener, lane* bridge) {
  operation& op = graph_.begin(operation_kind::signal,
                               bridge != nullptr ? bridge->device() : place_id::host(), 0);
  op.lanes = lane_class::borrowed;
  op.borrowed_lane = bridge;
  op.is_small = true;
  op.reserve_payload(sizeof(waiter*), alignof(waiter*));
  listener != nullptr ? listener->listen_to(op) : void(new (op.payload) waiter*(nullptr));
  return op;
}

void planner::commit_outside_use(std::span<const request> requests) {
  order_after_conflicts(requests);
  if (observer_ != nullptr) observer_->note_outside_use(requests);
  graph_.commit();
}

void planner::plan_signal(const admitted_task& task, waiter* listener, lane* bridge) {
  begin_signal(listener, bridge);
  commit_outside_use(task.requests);
  tidy(task.requests);
}

void planner::plan_outside_use(array_state& array, instance& copy, const region& cells,
                               access_mode mode, waiter* listener, lane* bridge) {
  begin_signal(listener, bridge);
  request access(&array, mode, cells, copy.place, place_id::host());
  access.copy = &copy;
  commit_outside_use({&access, 1});
}

void planner::plan_signal_after(std::span<const op_ref> earlier, waiter* listener, lane* bridge) {
  begin_signal(listener, bridge);
  for (const op_ref& each : earlier) graph_.order_after(each);
  graph_.commit();
}

void planner::plan_signal_after_everything(waiter* listener, lane* bridge) {
  begin_signal(listener, bridge);
  graph_.order_after_everything();
  graph_.commit();
}

void planner::plan_signal_after_rounds(std::uint64_t round, waiter* listener) {
  begin_signal(listener);
  graph_.order_after_rounds(round);
  graph_.commit();
}

void planner::plan_signal_after_frees(std::optional<std::size_t> account, waiter* listener) {
  begin_signal(listener);
  for (place_memory& each : binder_.memories()) {
    if (account.value_or(each.account()) == each.account()) each.order_after_retired();
  }
  graph_.commit();
}

void planner::plan_letting_go(std::shared_ptr<void> keeper) {
  static constexpr task_forms forms = storage_forms<std::shared_ptr<void>>();
  forms.move(begin_task({.iterations = 0}, forms, {}).body, &keeper);
  graph_.order_after_everything();
  graph_.commit();
}

void planner::plan_write_back(array_state& array, copy_reason reason) {
  finding_memory([&] {
    fetch(array, *array.adopted, array.shape.bounds, 0, {reason});
    return true;
  });
}

void planner::plan_giving_back(array_state& array, waiter* listener, lane* bridge) {
  plan_write_back(array, copy_reason::write_back);
  plan_outside_use(array, *array.adopted, array.shape.bounds, access_mode::read_write, listener,
                   bridge);
}

void planner::plan_signal_after_adopted(array_state& array, waiter* listener, lane* bridge) {
  std::vector<op_ref> users{array.adopted->last_move};
  array.cells.inspect(array.shape.bounds, [&](cell& each, const region& /*part*/) {
    each.in(array.adopted).append_unfinished_users(users);
  });
  plan_signal_after(users, listener, bridge);
}

bool planner::forget_other_copies(array_state& array) {
  const failure_log& failures = executor_.failures();
  bool has_all = true;
  array.cells.inspect(array.shape.bounds, [&](cell& each, const region& /*part*/) {
    if (failures.any_spoiled()) each.drop_failed_copies(failures);
    if (each.in(array.adopted).valid) {
      for (replica& held : each.replicas) held.valid = held.copy == array.adopted;
    } else {
      has_all &= each.lost_by != 0;
    }
  });
  return has_all;
}

}  // namespace placid::detail
