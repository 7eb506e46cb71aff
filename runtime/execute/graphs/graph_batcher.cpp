// What goes into a batch, and when it is cut.
#include "execute/graphs/graph_batcher.hpp"

#include <algorithm>

#include "execute/bodies/index_checks.hpp"
#include "execute/transfer.hpp"

namespace placid::detail {

namespace {

/// A longer round of a recording takes several graphs.
constexpr std::size_t most_batched = 2048;
/// A smaller graph takes longer to launch than its kernels would.
constexpr std::size_t least_useful_batch = 3;
/// Work that comes more slowly than this gains nothing from a graph, and only keeps a GPU waiting.
constexpr std::chrono::microseconds slowest_pace(20);
constexpr std::chrono::microseconds longest_pause(400);

}  // namespace

graph_batcher::graph_batcher(const topology& machine, failure_log& failures, device_set& devices,
                             bool is_automatic, operation_timer* timer)
    : machine_(machine),
      failures_(failures),
      devices_(devices),
      is_automatic_(is_automatic),
      checked_(machine.device_count() > 0 ? 4096 : 0),
      launcher_(machine, failures, devices, timer),
      given_(machine.device_count()),
      users_of_locals_(machine.device_count()) {}

bool graph_batcher::can_hold(const operation& op, bool is_recorded) const {
  if (op.lanes == lane_class::borrowed || op.is_paced || op.is_timed || failures_.faulted() ||
      (op.has_checks && op.checks->is_on_device()))
    return false;
  if (op.kind == operation_kind::transfer) return op.payload_as<transfer>().suits_graphs();
  if (op.kind != operation_kind::task) return true;
  const replay_form form = op.forms->replay;
  if (form != replay_form::captured) return form != replay_form::none;
  return is_recorded && (op.forms->portable || !machine_.simulation().plans_every_round());
}

bool graph_batcher::repeats(const operation& op) {
  const std::scoped_lock held(lock_);
  if (!repeats_) repeats_ = std::make_unique<repeat_detector>();
  if (repeats_->note(op.pattern)) return true;
  if (round_ == 0) launch();
  return false;
}

replay_bar graph_batcher::bar_of(const operation& op) {
  if (op.kind != operation_kind::task || !op.is_small || op.round != 0) return replay_bar::none;
  if (op.forms->replay == replay_form::none) return replay_bar::stream_body;
  if (!is_automatic_) return replay_bar::off;
  if (op.pattern == 0 || !can_hold(op, false)) return replay_bar::none;
  const std::scoped_lock held(lock_);
  return repeats_->has_backed_off() ? replay_bar::cut_short : replay_bar::irregular;
}

void graph_batcher::check(const kernel_launch& kernel, int gpu) {
  auto key = reinterpret_cast<std::uintptr_t>(kernel.function);
  // A kernel with clusters takes only grids that those divide.
  const unsigned grid = kernel.grid[0] % 16 | kernel.grid[1] % 16 << 4U | kernel.grid[2] % 16 << 8U;
  for (const unsigned each : {kernel.block[0], kernel.block[1], kernel.block[2], grid,
                              kernel.shared_bytes, static_cast<unsigned>(gpu)})
    key = scrambled(key) + each;
  std::atomic<std::uint64_t>& known = checked_[scrambled(key) >> 52U];
  if (known.load(std::memory_order_relaxed) == key) return;
  driver& owner = *machine_.gpu_driver();
  const owned_graph trial(owner);
  node_handle node{};
  owner.check(
      owner.graphs().add(trial.handle(), {}, {graph_work::kind::kernel, gpu, kernel}, &node),
      "launch a kernel");
  known.store(key, std::memory_order_relaxed);
}

/// Fills `after_` with the batch's nodes that the operation follows. A wait for another lane would
/// delay a whole graph, so the batch so far is launched before such a wait.
void graph_batcher::order_after(const operation& op, lane_point also) {
  const auto for_each_point = [&](auto action) {
    for (const edge& each : op.edges) action(each.after);
    action(also);
  };
  for_each_point([this](lane_point point) {
    if (batch_.order->is_after(point)) return;
    launch();
    const context_scope scope(batch_.order->gpu_driver(), batch_.order->gpu());
    batch_.order->wait_for(point);
  });
  after_.clear();
  for_each_point([this, before = points_given() - last_nodes_.size()](lane_point point) {
    if (point.where == batch_.order && point.sequence > before)
      after_.push_back(last_nodes_[point.sequence - before - 1]);
  });
  if (after_.size() < 2) return;
  std::ranges::sort(after_);
  after_.erase(std::unique(after_.begin(), after_.end()), after_.end());
}

lane_point graph_batcher::hold(const operation& op, const graph_spec& work) {
  const std::scoped_lock held(lock_);
  const bool can_nest = work.can_nest();
  if (round_ != op.round || !can_nest) launch();
  if (last_nodes_.empty()) batch_.order = &devices_.lanes(op.processor).for_graphs();
  lane_point& user_of_locals = users_of_locals_[op.processor.ordinal()];
  order_after(op, work.uses_locals() ? user_of_locals : lane_point{});
  if (last_nodes_.empty()) {
    round_ = op.round;
    begun_ = clock::now();
    batch_.order->set_holder(this);
    if (!std::exchange(is_ticking_, true)) ticker_.wake();
  }
  has_grown_ = true;
  batch_.work.append(work, after_);
  ++batch_.operations;
  if (op.is_seen && launcher_.times_batches()) batch_.records.push_back(op.seen);
  last_nodes_.push_back(static_cast<std::uint32_t>(batch_.work.size() - 1));
  is_spoiled_ |= op.status != nullptr || failures_.find(op.serial) != nullptr;
  const bool is_users = op.kind != operation_kind::task || op.forms->replay != replay_form::own;
  // A cached step has counted its own.
  if (op.task_number > last_task_ && is_users && !op.is_stored()) {
    last_task_ = op.task_number;
    tasks_.fetch_add(1, std::memory_order_relaxed);
  }

  const lane_point point{batch_.order, ++points_given()};
  if (work.uses_locals()) user_of_locals = point;
  if (!can_nest || last_nodes_.size() >= most_batched) {
    launch();
  } else if (round_ == 0 && last_nodes_.size() >= repeats_->batch_size()) {
    launcher_.launch_soon(batch_);
    end_batch(false);
  }
  return point;
}

lane_point graph_batcher::launch_step(const operation& step, kept_graph& graph) {
  const std::scoped_lock held(lock_);
  launch();
  lane& order = *(batch_.order = &devices_.lanes(step.processor).for_graphs());
  order_after(step, {});
  launcher_.launch(graph, order);
  return {&order, ++points_given()};
}

void graph_batcher::end_batch(bool was_late) {
  if (round_ == 0) repeats_->count_batch(last_nodes_.size(), launcher_.take_missed(), was_late);
  last_nodes_.clear();
  is_spoiled_ = false;
}

bool graph_batcher::launch(std::size_t repeats, bool is_late) {
  launcher_.catch_up();
  if (last_nodes_.empty()) return false;
  if (round_ == 0 && last_nodes_.size() < least_useful_batch) {
    for (const auto& each : batch_.records) each->bar = replay_bar::cut_short;
  }
  const bool is_graph = launcher_.launch(batch_, repeats);
  end_batch(is_late);
  return is_graph;
}

bool graph_batcher::end_rounds(const round_ending& ending) {
  const std::scoped_lock held(lock_);
  std::uint64_t own = ending.round;
  open_round_.compare_exchange_strong(own, 0);
  if (ending.round == 0 || round_ != ending.round || last_nodes_.empty()) return false;
  const bool may_repeat = last_nodes_.size() == ending.operations && !is_spoiled_;
  if (may_repeat && ending.goes_on != nullptr && launcher_.launch_loop(batch_, ending.goes_on)) {
    end_batch(false);
    return true;
  }
  return launch(may_repeat ? ending.repeats : 0) && may_repeat && ending.goes_on == nullptr;
}

void graph_batcher::launch_through(lane_point point) {
  const std::scoped_lock held(lock_);
  launcher_.catch_up();
  if (point.sequence > point.where->issued()) launch();
}

void graph_batcher::keep_busy() {
  const std::scoped_lock held(lock_);
  if (!last_nodes_.empty() && !launcher_.is_behind() && batch_.order->is_idle()) launch();
}

bool graph_batcher::on_tick() {
  const std::unique_lock held(lock_, std::try_to_lock);
  if (!held) return true;  // someone is at work
  const bool has_paused = !std::exchange(has_grown_, false);
  if (last_nodes_.empty()) return is_ticking_ = !has_paused;
  if (round_ != 0 && round_ == open_round_) return true;
  const bool is_late = clock::now() - begun_ > longest_pause + slowest_pace * last_nodes_.size();
  if (!has_paused && !is_late) return true;
  batch_.order->poll();
  if (batch_.order->is_idle() || failures_.faulted()) launch(0, is_late);
  return true;
}

void graph_batcher::stop() {
  ticker_.stop();
  launcher_.stop();
}

}  // namespace placid::detail
