// When a batch is cut, and the ways of launching it.
#include "execute/replayer.hpp"

#include <algorithm>

#include "execute/capture.hpp"
#include "execute/transfer.hpp"

namespace placid::detail {

namespace {

/// A longer round of a recording takes several graphs.
constexpr std::size_t most_batched = 2048;
/// Work that comes more slowly than this gains nothing from a graph, and only keeps a GPU waiting.
constexpr std::chrono::microseconds slowest_pace(20);
constexpr std::chrono::microseconds longest_pause(400);

}  // namespace

replayer::replayer(const topology& machine, failure_log& failures, device_set& devices,
                   bool is_automatic)
    : machine_(machine),
      failures_(failures),
      devices_(devices),
      is_automatic_(is_automatic),
      checked_(machine.device_count() > 0 ? 4096 : 0),
      cache_(machine.gpu_driver()),
      users_of_locals_(machine.device_count()) {}

bool replayer::can_hold(const operation& op) const {
  if (op.lanes == lane_class::borrowed || op.is_paced || failures_.faulted()) return false;
  if (op.kind == operation_kind::transfer) return op.payload_as<transfer>().suits_graphs();
  if (op.kind != operation_kind::task) return true;
  const replay_form form = op.forms->replay;
  if (form != replay_form::captured) return form != replay_form::none;
  return op.round != 0 && (op.forms->portable || !machine_.simulated());
}

bool replayer::repeats(const operation& op) {
  const std::scoped_lock held(lock_);
  if (!repetition_) repetition_ = std::make_unique<repetition>();
  if (repetition_->note(op.pattern)) return true;
  if (round_ == 0) launch();
  return false;
}

void replayer::check(const kernel_launch& kernel, int gpu) {
  auto key = reinterpret_cast<std::uintptr_t>(kernel.function);
  for (const unsigned each : {kernel.block[0], kernel.block[1], kernel.block[2],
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

/// Leaves the held nodes that the operation follows in `after_`. A wait for another lane holds up a
/// whole graph, so what is already held goes first.
void replayer::order_after(const operation& op, lane_point also) {
  const auto for_each_point = [&](auto action) {
    for (const edge& each : op.edges) action(each.after);
    action(also);
  };
  for_each_point([this](lane_point point) {
    if (lane_->is_after(point)) return;
    launch();
    const context_scope scope(lane_->gpu_driver(), lane_->gpu());
    lane_->wait_for(point);
  });
  after_.clear();
  for_each_point([this, launched = lane_->issued()](lane_point point) {
    if (point.where == lane_ && point.sequence > launched)
      after_.push_back(last_nodes_[point.sequence - launched - 1]);
  });
  if (after_.size() < 2) return;
  std::ranges::sort(after_);
  after_.erase(std::unique(after_.begin(), after_.end()), after_.end());
}

lane_point replayer::hold(const operation& op, const draft& work) {
  const std::scoped_lock held(lock_);
  const bool can_nest = work.can_nest();
  if (round_ != op.round || !can_nest) launch();
  if (last_nodes_.empty()) lane_ = &devices_.lanes(op.processor).for_graphs();
  lane_point& user_of_locals = users_of_locals_[op.processor.ordinal()];
  order_after(op, work.uses_locals() ? user_of_locals : lane_point{});
  if (last_nodes_.empty()) {
    round_ = op.round;
    begun_ = clock::now();
    lane_->set_holder(this);
    if (!std::exchange(is_ticking_, true)) ticker_.wake();
  }
  has_grown_ = true;
  batch_.append(work, after_);
  last_nodes_.push_back(static_cast<std::uint32_t>(batch_.size() - 1));
  is_spoiled_ |= op.status != nullptr || failures_.find(op.serial) != nullptr;
  const bool is_users = op.kind != operation_kind::task || op.forms->replay != replay_form::own;
  if (op.task_number > last_task_ && is_users) {
    last_task_ = op.task_number;
    tasks_.fetch_add(1, std::memory_order_relaxed);
  }

  const lane_point point{lane_, lane_->issued() + last_nodes_.size()};
  if (work.uses_locals()) user_of_locals = point;
  if (!can_nest || last_nodes_.size() >= (round_ != 0 ? most_batched : repetition_->batch_size()))
    launch();
  return point;
}

void replayer::end_batch() {
  lane_->count_launched(last_nodes_.size());
  batch_.clear();
  last_nodes_.clear();
  is_spoiled_ = false;
}

/// The operations count as issued, so nothing but a fault can tell of a failure now.
void replayer::launch_each_node() {
  driver& gpu = *machine_.gpu_driver();
  for (std::size_t i = 0; i < batch_.size(); ++i) {
    const graph_work work = batch_.work_of(i);
    const bool is_elsewhere = work.gpu != lane_->gpu();
    stream_handle order =
        is_elsewhere ? devices_.lanes(batch_.device_of(i)).staging_stream(true) : lane_->handle();
    const context_scope scope(gpu, work.gpu);
    bool is_launched = false;
    try {
      failures_.throw_if_faulted();
      if (is_elsewhere) gpu.check(gpu.synchronize(lane_->handle()), "wait for a stream");
      if (captured_part* part = batch_.captured_at(i)) {
        part->graph.launch(order);
      } else {
        gpu.check(launch_alone(gpu, order, work), "launch replayed work");
      }
      is_launched = true;
      if (is_elsewhere) gpu.check(gpu.synchronize(order), "wait for a stream");
    } catch (const error& problem) {
      failures_.set_fault(problem.what());
      if (!is_launched) gpu.graphs().abandon(lane_->handle(), work.kernel);
    }
  }
}

bool replayer::launch(std::size_t repeats, bool is_late) {
  if (last_nodes_.empty()) return false;
  const context_scope scope(*machine_.gpu_driver(), lane_->gpu());
  std::size_t launches = 0;
  bool was_built = true;
  try {
    if (batch_.can_nest() && !failures_.faulted()) {
      const graph_cache::found ready = cache_.prepare(batch_);
      was_built = ready.is_new;
      for (; launches <= repeats; ++launches) ready.graph.launch(lane_->handle());
      cache_.keep(batch_);
    }
  } catch (const error& problem) {
    cache_.clear();  // the GPU may be short of memory
    if (launches > 0) failures_.set_fault(problem.what());
  }
  if (launches == 0) launch_each_node();
  if (round_ == 0) repetition_->count_batch(last_nodes_.size(), was_built, is_late);
  end_batch();
  return launches > 0;
}

bool replayer::launch_loop(const std::uint64_t* goes_on) try {
  driver& gpu = *machine_.gpu_driver();
  const int where = lane_->gpu();
  const context_scope scope(gpu, where);
  owned_graph outer(gpu);
  graph_handle body{};
  graph_work ending{.type = graph_work::kind::condition, .gpu = where, .goes_on = goes_on};
  gpu.check(gpu.graphs().add_loop(outer.handle(), where, &body, &ending.loop), "make a loop");
  std::vector<node_handle> ends = graph_cache::add_nodes(gpu, body, batch_);
  std::vector<bool> is_followed(ends.size());
  for (std::size_t i = 0; i < ends.size(); ++i) {
    for (const std::uint32_t each : batch_.predecessors_of(i)) is_followed[each] = true;
  }
  std::erase_if(ends, [&](const node_handle& each) { return is_followed[&each - ends.data()]; });
  node_handle node{};
  gpu.check(gpu.graphs().add(body, ends, ending, &node), "end a loop");
  outer.launch(lane_->handle());
  end_batch();
  return true;
} catch (const error&) {
  return false;  // the host can decide instead
}

bool replayer::end_rounds(const round_ending& ending) {
  const std::scoped_lock held(lock_);
  std::uint64_t own = ending.round;
  open_round_.compare_exchange_strong(own, 0);
  if (ending.round == 0 || round_ != ending.round || last_nodes_.empty()) return false;
  const bool may_repeat = last_nodes_.size() == ending.operations && !is_spoiled_;
  if (may_repeat && ending.goes_on != nullptr && launch_loop(ending.goes_on)) return true;
  return launch(may_repeat ? ending.repeats : 0) && may_repeat && ending.goes_on == nullptr;
}

void replayer::launch_through(lane_point point) {
  const std::scoped_lock held(lock_);
  if (point.sequence > point.where->issued()) launch();
}

void replayer::keep_busy() {
  const std::scoped_lock held(lock_);
  if (!last_nodes_.empty() && lane_->is_idle()) launch();
}

bool replayer::on_tick() {
  const std::unique_lock held(lock_, std::try_to_lock);
  if (!held) return true;  // someone is at work
  const bool has_paused = !std::exchange(has_grown_, false);
  if (last_nodes_.empty()) return is_ticking_ = !has_paused;
  if (round_ != 0 && round_ == open_round_) return true;
  const bool is_late = clock::now() - begun_ > longest_pause + slowest_pace * last_nodes_.size();
  if (!has_paused && !is_late) return true;
  lane_->poll();
  if (lane_->is_idle() || failures_.faulted()) launch(0, is_late);
  return true;
}

void replayer::stop() {
  ticker_.stop();
  if (lane_ == nullptr) return;
  const context_scope scope(*machine_.gpu_driver(), lane_->gpu());
  cache_.clear();
}

}  // namespace placid::detail
