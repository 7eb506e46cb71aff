// Holds operations back, and launches them together as a graph.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/ticker.hpp"
#include "execute/graphs/graph_launcher.hpp"
#include "execute/graphs/repeat_detector.hpp"
#include "execute/streams/device_set.hpp"

namespace placid::detail {

/// What to do with the operations of some rounds of a recording, once they have all been issued.
struct round_ending {
  std::uint64_t round;
  /// How many operations the rounds have. A batch that is not exactly those runs just once.
  std::size_t operations = 0;
  std::size_t repeats = 0;                 // more launches
  const std::uint64_t* goes_on = nullptr;  // or else more, for as long as this is not zero
};

/// To the rest of the runtime, a held operation has been issued: it has its point on a lane. The
/// batch is launched when it is full, when someone needs one of those points, or when nothing more
/// comes. Any thread may call, and no user's code runs under its lock.
class graph_batcher final : public held_work {
public:
  graph_batcher(const topology& machine, failure_log& failures, device_set& devices,
                bool is_automatic, operation_timer* timer);

  /// Whether the operation, which is about to be issued, should be held for a graph instead.
  bool wants(const operation& op) {
    if (op.round == 0 && (op.pattern == 0 || !is_automatic_)) return false;
    return can_hold(op, op.round != 0) && (op.round != 0 || repeats(op));
  }
  /// Whether its work could be nodes of a graph.
  [[nodiscard]] bool can_hold(const operation& op, bool is_recorded) const;
  /// Says why wants() turned an operation down, for the report.
  replay_bar bar_of(const operation& op);
  /// Throws device_error if the driver would refuse this kernel in a graph. It is checked now
  /// because a failure at the batch's launch could not be blamed on one task.
  void check(const kernel_launch& kernel, int gpu);
  /// Adds the operation's work to the batch, and returns the point that it will have on the lane.
  lane_point hold(const operation& op, const graph_spec& work);

  /// Launches the batch, and then the graph of a cached step.
  lane_point launch_step(const operation& step, kept_graph& graph);

  /// A number for the operations of some rounds of a recording.
  std::uint64_t begin_rounds() { return open_round_ = ++rounds_; }
  /// Launches the batch. Returns whether it is repeated as asked.
  bool end_rounds(const round_ending& ending);

  void launch_through(lane_point point) override;
  /// Launches the batch, unless the device is still busy with earlier ones.
  void keep_busy();

  [[nodiscard]] std::size_t tasks() const { return tasks_.load(std::memory_order_relaxed); }
  void count_repeated(std::size_t repeated) { tasks_ += repeated; }
  /// Frees the graphs. The batch must be empty.
  void stop();

private:
  bool repeats(const operation& op);
  bool on_tick();

  // With the lock held.
  void order_after(const operation& op, lane_point also);
  /// Launches everything that is held. Returns whether there was a batch and it became a graph.
  bool launch(std::size_t repeats = 0, bool is_late = false);
  void end_batch(bool was_late);
  std::uint64_t& points_given() { return given_[batch_.order->device().ordinal()]; }

  const topology& machine_;
  failure_log& failures_;
  device_set& devices_;
  const bool is_automatic_;
  std::vector<std::atomic<std::uint64_t>> checked_;  // hashes of kernels that check() has passed
  std::atomic<std::uint64_t> rounds_{0};
  std::atomic<std::uint64_t> open_round_{0};
  std::atomic<std::size_t> tasks_{0};

  spin_mutex lock_;
  std::unique_ptr<repeat_detector> repeats_;
  graph_launcher launcher_;
  std::vector<std::uint64_t> given_;       // points of each device's lane
  held_batch batch_;                       // on the device of its first operation
  std::vector<std::uint32_t> last_nodes_;  // one for each held operation
  std::vector<std::uint32_t> after_;
  std::vector<lane_point> users_of_locals_;  // the last on each device
  std::uint64_t round_ = 0;                  // of the batch; 0 for automatic replay
  bool is_spoiled_ = false;
  std::size_t last_task_ = 0;

  clock::time_point begun_;
  bool has_grown_ = false;  // since the last tick
  bool is_ticking_ = false;
  ticker ticker_{std::chrono::microseconds(200), [this] { return on_tick(); }};
};

}  // namespace placid::detail
