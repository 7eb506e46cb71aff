// The pool of operation records, and the linking of edges.
#include "execute/task_graph.hpp"

#include <algorithm>
#include <ranges>

#include "execute/bodies/poison.hpp"
#include "execute/plan.hpp"

namespace placid::detail {

namespace {

constexpr std::size_t chunk_size = 64;

/// A record keeps its vectors' memory, so that a steady program allocates nothing. One huge task,
/// or a wait on a long backlog, must not leave that much in every record in turn.
template <class T>
void reset(std::vector<T>& items) {
  items.clear();
  if (items.capacity() * sizeof(T) > 4096) [[unlikely]]
    items.shrink_to_fit();
}

/// False if the predecessor is already resolved.
bool link(edge& waiting, operation& predecessor) {
  waiting.next = predecessor.successors.load(std::memory_order_acquire);
  while (waiting.next != operation::closed()) {
    if (predecessor.successors.compare_exchange_weak(waiting.next, &waiting,
                                                     std::memory_order_acq_rel)) {
      return true;
    }
  }
  return false;
}

}  // namespace

void task_graph::reclaim(bool to_the_end) {
  executor_.poll_lanes(to_the_end);
  // Work mostly finishes in order, so a long unfinished stretch ends the search, if it found any.
  constexpr std::size_t patience = 64;
  const std::size_t were_free = free_.size();
  auto kept = in_flight_.begin();
  auto next = kept;
  for (std::size_t unfinished = 0; next != in_flight_.end(); ++next) {
    if (unfinished >= patience && free_.size() >= were_free + chunk_size) break;
    operation* op = *next;
    if (op_ref{op, op->occupant}.is_finished()) {
      op->occupant = 0;
      if (op->kind == operation_kind::step) cached_calls_ -= op->iterations;
      free_.push_back(op);
      unfinished = 0;
    } else {
      *kept++ = op;
      ++unfinished;
    }
  }
  in_flight_.erase(kept, next);
}

void task_graph::refill() {
  reclaim(false);
  // Enough for the next search, and its poll of every device, to be paid for.
  const std::size_t polls = std::max<std::size_t>(executor_.devices().open_count(), 1);
  while (free_.size() < chunk_size * polls + in_flight_.size() / 16) {
    for (operation& op : chunks_.emplace_back(chunk_size)) {
      op.owner = &executor_;
      free_.push_back(&op);
    }
  }
}

operation& task_graph::begin(operation_kind kind, place_id processor, int priority) {
  if (free_.empty()) refill();
  operation& op = *free_.back();
  current_ = &op;
  predecessors_.clear();
  op.serial = op.occupant = op.last_waiter = ++last_serial_;
  op.task_number = 0;
  op.successors.store(nullptr, std::memory_order_relaxed);
  op.priority = priority;
  op.issued = {};
  op.next_ready = nullptr;
  op.processor = processor;
  op.kind = kind;
  op.is_paced = op.checked = op.has_run = op.is_timed = op.is_seen = op.has_checks = false;
  op.has_poison = op.awaits_status = op.writes_adopted = false;
  op.work = 0;
  op.forms = nullptr;
  op.status = nullptr;
  op.pattern = 0;
  op.round = context_.round;
  op.name.clear();
  reset(op.labels);
  reset(op.edges);
  reset(op.inputs);
  reset(op.footprints);
  reset(op.large_payload);
  return op;
}

void task_graph::begin_signal(signal_target target) {
  const auto [listener, bridge] = target;
  operation& op =
      begin(operation_kind::signal, bridge != nullptr ? bridge->device() : place_id::host(), 0);
  op.lanes = lane_class::borrowed;
  op.borrowed_lane = bridge;
  op.is_small = true;
  op.reserve_payload(sizeof(waiter*), alignof(waiter*));
  listener != nullptr ? listener->listen_to(op) : void(new (op.payload) waiter*(nullptr));
}

void task_graph::order_after_everything() {
  for (operation* op : in_flight_) order_after({op, op->occupant});
}

void task_graph::order_after_rounds(std::uint64_t round) {
  for (operation* op : in_flight_) {
    if (op->round == round) order_after({op, op->occupant});
  }
}

void task_graph::open_scope(stream_scope& open) {
  open.members = {open.entry = last_planned()};
  scopes_.push_back(&open);
}

stream_scope* task_graph::own_scope() const {
  for (stream_scope* each : std::views::reverse(scopes_)) {
    if (each->thread == std::this_thread::get_id()) return each;
  }
  return nullptr;
}

void task_graph::widen_scopes() {
  for (stream_scope* each : scopes_) each->takes_all |= each->thread == std::this_thread::get_id();
}

void task_graph::join_scopes() {
  for (stream_scope* each : scopes_) {
    const bool is_own = each->thread == std::this_thread::get_id();
    // Another thread's wait may be for something that this scope has no part in.
    if (!is_own && (!each->takes_all || current_->kind == operation_kind::signal)) continue;
    order_after(each->entry);
    std::vector<op_ref>& members = each->members;
    if (members.size() == members.capacity() && members.size() >= chunk_size) {
      std::erase_if(members, [](const op_ref& member) { return member.is_finished(); });
      members.reserve(2 * members.size());
    }
    members.push_back(current());
  }
}

void task_graph::commit() {
  operation& op = *current_;
  if (!scopes_.empty()) [[unlikely]]
    join_scopes();
  free_.pop_back();
  if (!free_.empty()) free_.back()->prefetch();
  in_flight_.push_back(&op);
  for (graph_observer* each : observers_) {
    if (each != nullptr) [[unlikely]]
      each->note(op, predecessors_);
  }

  // Once linked, an edge may be used at any moment. So none may move, and `blockers` starts too
  // high to reach zero before this is over.
  op.edges.reserve(predecessors_.size());
  const auto most = static_cast<std::uint32_t>(predecessors_.size()) + 1;
  op.blockers.store(most, std::memory_order_relaxed);
  std::uint32_t linked = 0;
  for (operation* earlier : predecessors_) {
    if (!earlier->is_resolved()) {
      if (link(op.edges.emplace_back(edge{.successor = &op}), *earlier)) {
        ++linked;
        continue;
      }
      op.edges.pop_back();
    }
    // Even a point that has been reached tells which lane to follow.
    if (earlier->issued.where != nullptr) op.edges.push_back({.after = earlier->issued});
  }
  if (context_.held != nullptr) [[unlikely]] {
    // The plan counts as a predecessor. `most` leaves room for that, and nothing is ready yet.
    context_.held->add(op, predecessors_);
    op.blockers.fetch_sub(most - linked - 1, std::memory_order_acq_rel);
    return;
  }
  const std::uint32_t surplus = most - linked;
  if (linked == 0 || op.blockers.fetch_sub(surplus, std::memory_order_acq_rel) == surplus) {
    *std::exchange(ready_end_, &op.next_ready) = &op;
  }
}

void task_graph::commit_step(std::size_t operations, std::size_t calls) {
  current_->iterations = static_cast<index_t>(calls);
  cached_calls_ += calls;
  commit();
  last_serial_ += operations - 1;
}

repeatable task_graph::latest_run_records(std::size_t count) const {
  repeatable found;
  if (observed_by() == nullptr) return found;
  for (const operation* op : std::span(in_flight_).last(std::min(count, in_flight_.size()))) {
    if (op->occupant + count > last_serial_ && has_run_record(*op)) found.add(op->seen);
  }
  return found;
}

void task_graph::list_needed_outcomes(std::unordered_set<serial_number>& named) const {
  for (const operation* op : in_flight_) {
    named.insert(op->occupant);
    for (const serial_number input : op->inputs) named.insert(input & ~operation::only_kept);
    for (const std::shared_ptr<poison>& each : op->poisons) each->list_writers(named);
  }
}

}  // namespace placid::detail
