// A discrete-event simulation of streams, devices, links and host threads.
#include "clock/timeline.hpp"

#include <algorithm>

#include "execute/transfer.hpp"

namespace placid::detail {

std::unique_ptr<run_clock> run_clock::make(const topology& machine, executor& runner,
                                           task_graph& graph, int host_threads_option) {
  if (!machine.stated_clock()) return std::make_unique<run_clock>(runner.host_threads());
  // A fixed default, so that a prediction does not depend on the computer that makes it.
  auto made = std::make_unique<timeline>(machine, runner,
                                         host_threads_option > 0 ? host_threads_option : 16);
  graph.set_observer(task_graph::observing::timeline, made.get());
  return made;
}

timeline::timeline(const topology& machine, executor& runner, int threads)
    : run_clock(threads),
      costs_(*machine.stated_clock()),
      timings_(runner.timings()),
      devices_(machine.device_count()),
      host_{threads} {
  if (operation_timer* timer = runner.observed_by()) timer->follow(&now_);
}

bool timeline::needs_results(const operation& op) {
  return !op.processor.is_device() || op.is_paced;
}

timeline::processor* timeline::processor_of(const operation& op) {
  if (op.kind == operation_kind::signal) return nullptr;
  if (op.kind == operation_kind::transfer && op.payload_as<transfer>().crosses_link())
    return nullptr;
  return op.processor.is_device() ? &devices_[op.processor.ordinal()].kernels : &host_;
}

void timeline::note(operation& op, std::span<operation* const> predecessors) {
  if (op.kind != operation_kind::signal) skip(costs_.seconds_to_submit(op));
  if (unused_.empty()) {
    unused_.push_back(static_cast<std::uint32_t>(nodes_.size()));
    nodes_.emplace_back();
  }
  op.timeline_slot = unused_.back();
  unused_.pop_back();
  op.is_due = true;
  node& added = nodes_[op.timeline_slot];
  added.successors.clear();
  added.predecessors.clear();
  added = {&op, processor_of(op), costs_.seconds_to_run(op), std::move(added.successors),
           std::move(added.predecessors)};
  for (operation* earlier : predecessors) {
    if (!earlier->is_due) continue;
    node& before = nodes_[earlier->timeline_slot];
    before.successors.push_back(&added);
    added.predecessors.push_back({earlier, earlier->occupant});
    ++added.unfinished;
    if (needs_results(op) || before.stream == nullptr) ++added.unresolved;
  }
  if (added.unresolved == 0) issue(added);
  const bool is_awaited = op.kind == operation_kind::signal && op.payload_as<waiter*>() != nullptr;
  while (is_awaited && op.is_due) finish_next();
}

/// As device_lanes does: right behind a predecessor, else an idle stream, else in turn.
timeline::node** timeline::choose_stream(const node& next) {
  const operation& op = *next.op;
  device& at = devices_[op.processor.ordinal()];
  const auto kind =
      static_cast<std::size_t>(op.lanes == lane_class::borrowed ? lane_class::compute : op.lanes);
  const auto [first, count] = device_lanes::groups[kind];
  const std::span<node*> streams = std::span(at.streams).subspan(first, count);
  for (const op_ref& earlier : next.predecessors) {
    if (earlier.live() == nullptr || !earlier.op->is_due) continue;
    const auto behind = std::ranges::find(streams, &nodes_[earlier.op->timeline_slot]);
    if (behind != streams.end()) return &*behind;
  }
  const auto idle = std::ranges::find(streams, nullptr);
  return idle != streams.end() ? &*idle : &streams[at.turns[kind]++ % streams.size()];
}

void timeline::issue(node& first) {
  issuable_.assign(1, &first);
  for (std::size_t i = 0; i < issuable_.size(); ++i) {
    node& next = *issuable_[i];
    if (next.op->processor.is_device()) {
      next.stream = choose_stream(next);
      if (node* last = std::exchange(*next.stream, &next)) {
        last->next_on_stream = &next;
        ++next.unfinished;
      }
      for (node* each : next.successors) {
        if (!needs_results(*each->op) && --each->unresolved == 0) issuable_.push_back(each);
      }
    }
    if (next.unfinished == 0) start(next);
  }
}

/// Returns when a transfer ends. Each device's link serves its transfers in turn, and a transfer is
/// over when the links at both its ends have served it.
double timeline::reserve_links(const node& copy) {
  const auto& work = copy.op->payload_as<transfer>();
  const std::size_t link = work.from.is_device() && work.to.is_device() ? 1 : 0;
  double end = now_;
  const auto reserve = [&](double& free) {
    free = std::max(free, now_) + copy.seconds;
    end = std::max(end, free);
  };
  if (work.from.is_device()) reserve(devices_[work.from.ordinal()].outward[link]);
  if (work.to.is_device()) reserve(devices_[work.to.ordinal()].inward[link]);
  // Managed pages that go home name no device but the one that sends them.
  if (!work.from.is_device() && !work.to.is_device())
    reserve(devices_[copy.op->processor.ordinal()].outward[link]);
  return end;
}

void timeline::start(node& ready) {
  operation& op = *ready.op;
  processor* at = ready.at;
  if (at == nullptr) {
    return endings_.push(
        {op.kind == operation_kind::signal ? now_ : reserve_links(ready), op.serial, &ready});
  }
  ready_operation order(op);
  if (op.processor.is_device()) order.priority = op.lanes == lane_class::compute ? 0 : 1;
  at->ready.push({order, &ready});
  dispatch(*at);
}

void timeline::dispatch(processor& at) {
  for (; at.idle > 0 && !at.ready.empty(); --at.idle, at.ready.pop()) {
    node* next = at.ready.top().which;
    endings_.push({now_ + next->seconds, next->op->serial, next});
  }
}

track timeline::track_of(const node& done) {
  const place_id where = done.op->processor;
  if (done.stream != nullptr)
    return {where,
            static_cast<std::size_t>(done.stream - devices_[where.ordinal()].streams.data())};
  constexpr double rounding = 1e-12;
  auto thread = std::ranges::find_if(
      threads_free_, [&](double free) { return free <= now_ - done.seconds + rounding; });
  if (thread == threads_free_.end()) thread = threads_free_.emplace(thread);
  *thread = now_;
  return {where, static_cast<std::size_t>(thread - threads_free_.begin())};
}

void timeline::finish_next() {
  node& done = *endings_.top().which;
  now_ = endings_.top().time;
  endings_.pop();
  operation& op = *done.op;
  op.is_due = false;
  if (op.is_timed) timings_.add({op, done.seconds});
  if (op.is_seen)
    op.seen->set_span({track_of(done), to_nanoseconds(now_ - done.seconds), to_nanoseconds(now_)});
  if (done.stream != nullptr && *done.stream == &done) *done.stream = nullptr;
  for (node* each : done.successors) {
    --each->unfinished;
    if (needs_results(*each->op) || done.stream == nullptr) {
      if (--each->unresolved == 0) issue(*each);
    } else if (each->unresolved == 0 && each->unfinished == 0) {
      start(*each);
    }
  }
  if (node* next = done.next_on_stream; next != nullptr && --next->unfinished == 0) start(*next);
  if (done.at != nullptr) {
    ++done.at->idle;
    dispatch(*done.at);
  }
  unused_.push_back(op.timeline_slot);
}

bool timeline::skip(double seconds) {
  const double until = now_ + seconds;
  while (!endings_.empty() && endings_.top().time <= until) finish_next();
  now_ = until;
  return true;
}

void timeline::drain_to(std::size_t most) {
  while (nodes_.size() - unused_.size() > most) finish_next();
}

}  // namespace placid::detail
