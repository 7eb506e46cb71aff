// List scheduling over the unfinished operations.
#include "placement/forecast.hpp"

#include <algorithm>

#include "execute/transfer.hpp"

namespace placid::detail {

namespace {

/// After this many operations with no automatic placement, the forecast stops following the graph.
constexpr std::size_t most_notes_unasked = 16384;

constexpr std::size_t least_paced_bytes = 4 * mib;

constexpr int first_timings = 4;
constexpr int timed_run = 16;
/// The work at a place between two runs of timed operations. Timing an operation costs a few
/// microseconds, and keeps it out of graphs.
constexpr double seconds_between_runs = 0.05;

}  // namespace

forecast::forecast(const topology& machine, task_graph& graph, executor& runner, durations& learned,
                   int host_threads)
    : graph_(graph),
      executor_(runner),
      learned_(learned),
      host_threads_(host_threads),
      queues_(machine.device_count() + 1),
      samplings_(queues_.size()) {}

forecast::entry& forecast::add(operation& op) {
  op.forecast_slot = static_cast<std::uint32_t>(entries_.size());
  return entries_.emplace_back(
      entry{.op = {&op, op.occupant}, .work = static_cast<double>(op.work), .place = op.processor});
}

double forecast::seconds_of(const entry& each) {
  if (each.type == nullptr) return each.work * learned_.seconds_for_each_byte(each.link);
  return each.type->at(each.place).estimate * each.work / each.type->work;
}

void forecast::lay_out(entry& each, bool is_revision) {
  queue& line = queues_[each.place.ordinal() + 1];
  double start = std::max(now_, each.type == nullptr ? line.inward_free
                                : each.is_urgent     ? line.urgent_free
                                                     : line.free);
  for (const std::uint32_t slot : each.after) {
    if (slot != none) start = std::max(start, entries_[slot].end);
  }
  double seconds = seconds_of(each);
  if (start == now_ && is_revision) {
    // What has outlasted its estimate will probably go on for as long again.
    if (each.first_since < 0) each.first_since = now_;
    seconds = std::abs(seconds - (now_ - each.first_since));
  }
  each.end = start + seconds;
  if (each.type == nullptr) {
    // Downloads have a link each.
    if (each.place.is_device()) line.inward_free = each.end;
    return;
  }
  ++line.length;
  int& being_timed = each.type->at(each.place).being_timed;
  being_timed += each.is_timed ? 1 : 0;
  if (being_timed > 0 && learned_.is_guess(*each.type, each.place)) ++each.type->guessed;
  // While a task waits for its inputs, other streams run later ones. So a queue has no gaps.
  line.free = std::max(line.free, now_) + seconds / (each.place.is_device() ? 1 : host_threads_);
  if (each.is_urgent) line.urgent_free = each.end;
  if (!each.place.is_device()) line.urgent_free = line.free;
}

bool forecast::wants_timing(const entry& added, const operation& op) {
  // A small copy is all latency, and one that crosses no link tells nothing of links.
  if (added.type == nullptr &&
      (op.work < static_cast<index_t>(mib) || !op.payload_as<transfer>().crosses_link()))
    return false;
  sampling& turn = samplings_[op.processor.ordinal() + 1][added.type == nullptr ? 1 : 0];
  turn.untimed_seconds += seconds_of(added);
  const bool is_new_link = added.type == nullptr && learned_.is_guess(added.link);
  if (turn.untimed_seconds >= seconds_between_runs || is_new_link) turn = {0, timed_run};
  if (turn.run_left > 0) return turn.run_left-- > 0;
  if (added.type == nullptr) return false;
  const task_type::at_place& known = added.type->at(added.place);
  return known.measured.count + known.being_timed < first_timings;
}

void forecast::note(operation& op, std::span<operation* const> predecessors) {
  if (++notes_since_update_ > most_notes_unasked) return stop_following();
  if (op.kind == operation_kind::signal || op.work == 0) return;
  entry& added = add(op);
  if (op.kind == operation_kind::transfer) {
    const auto& copy = op.payload_as<transfer>();
    added.place = copy.to.processor();
    added.link = learned_.link_between(copy.from, copy.to, copy.is_staged());
    // Chosen places make sources finish in no particular order, and a copy that waited for its
    // own on a stream would hold up the rest.
    op.is_paced |= copy.crosses_link() && copy.from.is_device() && copy.to.is_device() &&
                   copy.bytes() >= least_paced_bytes;
  } else {
    added.type = &learned_.type_of(op.forms, op.body, op.name, op.work, op.bytes);
    added.is_urgent = op.lanes == lane_class::urgent;
    added.type->count_planned(added.place, seconds_of(added));
  }
  for (operation* earlier : predecessors) {
    std::uint32_t slot = slot_of({earlier, earlier->occupant});
    for (std::uint32_t& kept : added.after) {
      if (slot != none && (kept == none || entries_[kept].end < entries_[slot].end))
        std::swap(kept, slot);
    }
  }
  op.is_timed = added.is_timed = wants_timing(added, op);
  op.timed_as = added.type != nullptr ? added.type->tag : added.link;
  lay_out(added, false);
}

void forecast::forget_counts() {
  for (const entry& each : entries_) {
    if (each.type == nullptr) continue;
    each.type->guessed = 0;
    each.type->at(each.place).being_timed = 0;
  }
  std::ranges::fill(queues_, queue{});
}

/// The tasks that were planned before count too. They may be running, so their bodies are not read.
void forecast::start_following() {
  for (operation* op : graph_.unfinished()) {
    if (op->forms == nullptr || op->work == 0) continue;
    add(*op).type = &learned_.type_of(op->forms->stands_for == nullptr ? op->forms : nullptr,
                                      nullptr, op->name, op->work, op->bytes);
  }
  graph_.set_observer(task_graph::observing::forecast, this);
  is_following_ = true;
  next_revision_ = 0;
}

void forecast::stop_following() {
  forget_counts();
  entries_.clear();
  graph_.set_observer(task_graph::observing::forecast, nullptr);
  is_following_ = false;
}

/// Learns from what has finished, and lays the rest out again.
void forecast::revise() {
  executor_.poll_lanes(true);
  std::vector<timing> timings = executor_.timings().collect();
  std::erase_if(timings,
                [&](const timing& each) { return !!executor_.failures().find(each.serial); });
  learned_.learn(timings);

  forget_counts();
  moved_to_.assign(entries_.size(), none);
  std::uint32_t kept = 0;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    if (entries_[i].op.is_finished()) continue;
    entry& each = entries_[kept] = entries_[i];
    each.op.op->forecast_slot = moved_to_[i] = kept++;
    for (std::uint32_t& slot : each.after) slot = slot != none ? moved_to_[slot] : none;
    lay_out(each, true);
  }
  finished_ += entries_.size() - kept;
  entries_.resize(kept);
  // Revisions are spaced so that they take a small share of the time.
  next_revision_ = now_ + 250e-6 * static_cast<double>(queues_.size()) + 16e-6 * kept;
  most_entries_ = std::size_t{2} * kept + most_notes_unasked;  // a virtual clock can stand still
}

void forecast::update(double now) {
  now_ = now;
  notes_since_update_ = 0;
  if (!is_following_) start_following();
  if (now >= next_revision_ || entries_.size() > most_entries_) revise();
}

}  // namespace placid::detail
