// Writes each loop's operations into a spec of its own, and launches the outermost.
#include "execute/graphs/nest_graph.hpp"

#include "execute/bodies/index_checks.hpp"
#include "execute/graphs/graph_building.hpp"

namespace placid::detail {

bool nest_graph::suits_graph(const operation& op) const {
  return op.processor.is_device() && op.kind != operation_kind::signal &&
         machine_.location_of(op.processor) == order_->gpu() &&
         executor_.graphs().can_hold(op, true);
}

nest_graph::node_list nest_graph::nodes_before(const level& at, std::size_t first,
                                               std::size_t end) const {
  node_list after;
  for (std::size_t i = first; i < end; ++i) {
    for (const std::size_t earlier : held_.value()[i].after) {
      if (earlier < at.first || earlier >= first) continue;
      const node_list& nodes = at.ends[earlier - at.first];
      after.insert(after.end(), nodes.begin(), nodes.end());
    }
  }
  std::ranges::sort(after);
  after.erase(std::unique(after.begin(), after.end()), after.end());
  return after;
}

/// Appends `next_`, which stands for the operations [first, end).
void nest_graph::append_next(level& at, std::size_t first, std::size_t end, bool uses_locals) {
  node_list after = nodes_before(at, first, end);
  if (at.is_chain && at.work.size() > 0) {
    after = {static_cast<std::uint32_t>(at.work.size() - 1)};
  } else if (uses_locals && at.last_user_of_locals) {
    const auto position = std::ranges::lower_bound(after, *at.last_user_of_locals);
    if (position == after.end() || *position != *at.last_user_of_locals)
      after.insert(position, *at.last_user_of_locals);
  }
  at.work.append(next_, after);
  const auto last = static_cast<std::uint32_t>(at.work.size() - 1);
  at.ends.resize(end - at.first, {last});
  if (uses_locals) at.last_user_of_locals = last;
}

void nest_graph::write_operation(level& at, std::size_t which, bool is_rehearsal) {
  operation& op = *held_.operations()[which];
  if (is_rehearsal && op.has_run) return at.ends.push_back(nodes_before(at, which, which + 1));
  op.has_run = false;
  executor_.work().write_launches_ahead(op, next_);
  can_nest_ &= next_.can_nest() && op.status == nullptr;
  append_next(at, which, which + 1, next_.uses_locals());
}

bool nest_graph::write(const planned_loop& loop, graph_spec& into) {
  level at{into, loop.first, loop.goes_on != nullptr && !loop.inner.empty()};
  std::size_t next = loop.first;
  for (const planned_loop& each : loop.inner) {
    for (; next < each.first; ++next) write_operation(at, next, next >= each.rehearsed);
    loop_spec& made = loops_.emplace_back(loop_spec{{}, each.goes_on});
    const bool uses_locals = write(each, made.round);
    next_.begin(order_->device(), order_->gpu());
    next_.add_loop(made);
    append_next(at, each.first, next = each.end, uses_locals);
  }
  for (; next < loop.end; ++next) write_operation(at, next, false);
  return at.last_user_of_locals.has_value();
}

/// On the lane of the other graphs, whose stream::local objects it shares.
bool nest_graph::launch(graph_spec& work, std::size_t times) {
  driver& gpu = *machine_.gpu_driver();
  std::optional<owned_graph> graph;
  std::size_t launches = 0;
  try {
    add_nodes(gpu, graph.emplace(gpu).handle(), work);
    gpu.check(
        gpu.graphs().launch_repeatedly(order_->handle(), graph->executable(), times, &launches),
        "launch a graph");
  } catch (const error& problem) {
    if (launches == 0) return false;
    executor_.failures().set_fault(problem.what());
  }
  order_->drain();
  return true;
}

bool nest_graph::run(const planned_loop& whole, std::size_t times) {
  const std::span<operation* const> operations = held_.operations();
  if (!operations.back()->processor.is_device()) return false;
  order_ = &executor_.devices().lanes(operations.back()->processor).for_graphs();
  if (!std::ranges::all_of(operations, [this](const operation* op) { return suits_graph(*op); }))
    return false;
  std::vector<bool> were_skipped;
  for (const operation* each : operations) were_skipped.push_back(each->has_run);
  const context_scope scope(*machine_.gpu_driver(), order_->gpu());
  graph_spec work;
  write(whole, work);
  const bool has_run = can_nest_ && !executor_.failures().any_spoiled() && launch(work, times);
  for (std::size_t i = 0; i < operations.size(); ++i)
    operations[i]->has_run = has_run || were_skipped[i];
  return has_run;
}

}  // namespace placid::detail
