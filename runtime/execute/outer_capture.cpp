// Forks streams from the caller's, enqueues operations on them, and joins them.
#include "execute/outer_capture.hpp"

#include <algorithm>
#include <cstring>

#include "base/scope_exit.hpp"
#include "execute/body_scope.hpp"
#include "execute/executor.hpp"

namespace placid::detail {

namespace {

/// On each device. Bodies on one stream never overlap, which is what stream::local rests on.
constexpr std::size_t most_branches = 16;

}  // namespace

outer_capture::host_form::host_form(operation& op)
    : forms(*op.forms),
      failures(op.owner->failures()),
      body(forms, [&](void* to) { forms.move(to, op.body); }),
      views((static_cast<std::byte*>(op.body) - op.payload) / sizeof(index_t)),
      footprints(op.footprints),
      iterations(op.iterations) {
  if (!views.empty()) std::memcpy(views.data(), op.payload, views.size() * sizeof(index_t));
}

bool outer_capture::host_form::run(void* self) {
  auto& task = *static_cast<host_form*>(self);
  try {
    task.forms.host(task.body.get(), reinterpret_cast<const std::byte*>(task.views.data()), 0,
                    task.iterations);
    return true;
  } catch (...) {
    task.failures.set_fault("a body threw in a captured graph");
    return false;
  }
}

outer_capture::outer_capture(const topology& machine, executor& runner,
                             std::span<operation* const> operations)
    : machine_(machine), executor_(runner) {
  std::unordered_map<const operation*, std::size_t> numbers;
  for (operation* op : operations) {
    numbers[op] = steps_.size();
    steps_.push_back({op});
  }
  std::vector<std::size_t> turns(machine.device_count());
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    for (const edge* each = steps_[i].op->successors; each != nullptr; each = each->next) {
      if (const auto found = numbers.find(each->successor); found != numbers.end())
        steps_[found->second].after.push_back(i);
    }
    choose_lane(i, turns);
  }
}

/// Right behind a predecessor, or else on the next branch.
void outer_capture::choose_lane(std::size_t which, std::vector<std::size_t>& turns) {
  step& next = steps_[which];
  const place_id device = next.op->processor;
  const auto before = std::ranges::find_if(next.after, [&](std::size_t other) {
    return steps_[other].op->processor == device && last_on_[steps_[other].order] == other;
  });
  next.order = before != next.after.end()
                   ? steps_[*before].order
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
  if (op.kind != operation_kind::task || !machine_.simulated() || !op.forms->portable)
    return executor_.work().enqueue_captured(op, order);
  if (op.iterations == 0) return;
  host_form& kept = host_forms_.emplace_back(op);
  driver& gpu = order.gpu_driver();
  gpu.check(
      gpu.launch(order.handle(),
                 {.host_form = &host_form::run, .context = &kept, .footprints = kept.footprints}),
      "launch a kernel");
}

void outer_capture::write(step& next, event_handle fork) {
  lane& order = *next.order;
  driver& gpu = order.gpu_driver();
  const context_scope scope(gpu, order.gpu());
  scope.check();
  const auto wait = [&](event_handle event) {
    gpu.check(gpu.wait(order.handle(), event), "order streams in the caller's capture");
  };
  if (next.after.empty()) wait(fork);
  for (const std::size_t other : next.after) {
    if (steps_[other].order != &order) wait(steps_[other].end);
  }
  enqueue(*next.op, order);
  next.end = record(order.gpu(), order.handle());
}

void outer_capture::write(const caller_stream& origin) {
  driver& gpu = *machine_.gpu_driver();
  const int location = machine_.location_of(origin.device);
  const context_scope scope(gpu, location);
  scope.check();
  const scope_exit forget([&] {
    for (event_handle each : std::exchange(events_, {})) (void)gpu.destroy_event(each);
    steps_ = {};
  });
  event_handle fork = record(location, origin.handle(gpu));
  for (step& each : steps_) write(each, fork);
  for (const auto& [order, last] : last_on_)
    gpu.check(gpu.wait(origin.handle(gpu), steps_[last].end), "join the caller's capture");
}

}  // namespace placid::detail
