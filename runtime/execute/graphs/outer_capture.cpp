// Forks streams from the caller's, enqueues operations on them, and joins them.
#include "execute/graphs/outer_capture.hpp"

#include <algorithm>

#include "base/scope_exit.hpp"
#include "execute/executor.hpp"

namespace placid::detail {

namespace {

/// On each device. Bodies on one stream never overlap, which is what stream::local rests on.
constexpr std::size_t most_branches = 16;

}  // namespace

outer_capture::outer_capture(const topology& machine, executor& runner,
                             std::span<operation* const> operations)
    : machine_(machine), executor_(runner) {
  std::unordered_map<const operation*, std::size_t> numbers;
  for (operation* op : operations) {
    numbers[op] = nodes_.size();
    nodes_.push_back({op});
  }
  std::vector<std::size_t> turns(machine.device_count());
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    for (const edge* each = nodes_[i].op->successors; each != nullptr; each = each->next) {
      if (const auto found = numbers.find(each->successor); found != numbers.end())
        nodes_[found->second].after.push_back(i);
    }
    choose_lane(i, turns);
  }
}

/// Right behind a predecessor, or else on the next branch.
void outer_capture::choose_lane(std::size_t which, std::vector<std::size_t>& turns) {
  node& next = nodes_[which];
  const place_id device = next.op->processor;
  const auto before = std::ranges::find_if(next.after, [&](std::size_t other) {
    return nodes_[other].op->processor == device && last_on_[nodes_[other].order] == other;
  });
  next.order = before != next.after.end()
                   ? nodes_[*before].order
                   : &executor_.devices().branch(device, turns[device.ordinal()]++ % most_branches);
  last_on_[next.order] = which;
}

event_handle outer_capture::record(int gpu, stream_handle order) {
  driver& owner = *machine_.gpu_driver();
  const context_scope scope(owner, gpu);
  event_handle made = nullptr;
  owner.check(owner.create_event(&made), "create an event");
  events_.push_back(made);
  owner.check(owner.record(made, order), "record an event in the caller's capture");
  return made;
}

void outer_capture::enqueue(operation& op, lane& order) {
  if (op.kind == operation_kind::transfer) {
    auto& work = op.payload_as<transfer>();
    // Neither a prefetch nor the peer form of a copy can be captured.
    if (work.way == route::prefetch) return;
    work.is_composite = true;
  }
  if (op.kind != operation_kind::task || !machine_.simulation().runs_host_form(*op.forms))
    return executor_.work().enqueue_captured(op, order);
  if (op.iterations > 0) host_forms_.emplace_back(op, order);
}

void outer_capture::write(node& next, event_handle fork) {
  lane& order = *next.order;
  driver& gpu = order.gpu_driver();
  const context_scope scope(gpu, order.gpu(), true);
  const auto wait = [&](event_handle event) {
    gpu.check(gpu.wait(order.handle(), event), "order streams in the caller's capture");
  };
  if (next.after.empty()) wait(fork);
  for (const std::size_t other : next.after) {
    if (nodes_[other].order != &order) wait(nodes_[other].end);
  }
  enqueue(*next.op, order);
  std::ranges::move(std::exchange(order.captured_tables(), {}), std::back_inserter(tables_));
  next.end = record(order.gpu(), order.handle());
}

void outer_capture::write(const caller_stream& origin) {
  driver& gpu = *machine_.gpu_driver();
  const int location = machine_.location_of(origin.device);
  const context_scope scope(gpu, location, true);
  const scope_exit forget([&] {
    for (event_handle each : std::exchange(events_, {})) (void)gpu.destroy_event(each);
    nodes_ = {};
  });
  event_handle fork = record(location, origin.handle(gpu));
  for (node& each : nodes_) write(each, fork);
  for (const auto& [order, last] : last_on_)
    gpu.check(gpu.wait(origin.handle(gpu), nodes_[last].end), "join the caller's capture");
}

}  // namespace placid::detail
