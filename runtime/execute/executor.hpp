// Takes planned operations from ready to resolved.
#pragma once

#include <memory>
#include <placid/runtime_options.hpp>

#include "execute/graphs/graph_batcher.hpp"
#include "execute/host/arena.hpp"
#include "execute/host/caller_allowance.hpp"
#include "execute/host/host_pool.hpp"
#include "execute/operation_runner.hpp"
#include "execute/steps/launching_thread.hpp"
#include "execute/streams/completion_watcher.hpp"
#include "execute/streams/device_set.hpp"
#include "execute/timing/cost_sampler.hpp"
#include "execute/timing/operation_timer.hpp"
#include "execute/waiter.hpp"

namespace placid::detail {

/// Device work is issued by whichever thread resolves its last predecessor, so work behind a host
/// task is parked until then, and a stream never waits for something not yet enqueued. Nothing here
/// takes the engine's lock, and none of it may be called with that lock held, but for poll_lanes().
class executor : immovable {
public:
  executor(const topology& machine, const runtime_options& options, bool replays, bool is_observed);

  failure_log& failures() { return failures_; }
  device_set& devices() { return devices_; }
  graph_batcher& graphs() { return batcher_; }
  operation_runner& work() { return runner_; }
  cost_sampler& timings() { return sampler_; }
  /// Null unless the runtime is observed.
  [[nodiscard]] operation_timer* observed_by() const { return timer_.get(); }
  [[nodiscard]] int host_threads() const { return pool_.threads(); }

  /// Starts a list of operations whose predecessors are all resolved.
  void start(operation* first);

  /// Called when a task's completion is used. The task ends once its body has returned too.
  void end_outside(operation& op);

  /// Blocks until the waiter is signalled, and returns what spoiled its inputs. A caller that is
  /// waiting for everything anyway `helps` by running host tasks. It calls `meanwhile`, if there is
  /// one, every so often, and passes on what that throws.
  std::shared_ptr<const failure> await(waiter& signal, bool helps,
                                       const std::function<void()>* meanwhile);
  /// Gives queued work a moment to advance.
  void make_progress(bool helps);
  /// Sleeps while queued work advances. This thread runs none of it, since a task could block.
  void sleep(double seconds);
  /// Learns how far every lane has come. It never blocks. Unless `to_the_end`, it records no event,
  /// and so may miss the last few small operations.
  void poll_lanes(bool to_the_end);

  /// After all operations have finished: ends the threads and destroys the streams.
  void stop();
  /// After that, and after all copies are freed: gives the devices up.
  void release_devices();

  host_pool& pool() { return pool_; }

private:
  class issue_batch;

  bool poll(operation** keep);
  bool poll_and_help(const std::function<bool()>& done, bool helps);
  [[nodiscard]] bool samples(const operation& op) const {
    return op.is_timed && !machine_.stated_clock();
  }
  [[nodiscard]] bool traces(const operation& op) const {
    return op.is_seen && !timer_->is_virtual();
  }
  [[nodiscard]] bool waits_for_devices_to_finish(const operation& op) const;
  void advance(operation& op, operation** keep);
  [[gnu::noinline]] bool advance_step(operation& op);
  [[gnu::noinline]] lane_point launch_step(operation& op);
  [[gnu::noinline]] operation* start_step_on_host(operation& op);
  void deliver(operation& signal);
  void issue(operation& op);
  lane_point enqueue(operation& op);
  void enqueue_watched(operation& op, lane& order, const context_scope& context);
  lane_point hold(operation& op);
  void run_watched(operation& op);
  void resolve(operation& op, operation** keep);
  static operation* run_on_host(operation& op);

  const topology& machine_;
  failure_log failures_;
  device_set devices_;
  const std::unique_ptr<operation_timer> timer_;
  const bool is_watched_;  // by the operation timer, or by a profiler
  arena arena_;
  host_pool pool_;
  operation_runner runner_;
  graph_batcher batcher_;
  cost_sampler sampler_;
  completion_watcher watcher_;
  launching_thread launcher_;
  caller_allowance allowance_;
  std::atomic<int> ending_outside_{0};  // threads in end_outside(), which stop() waits for
};

}  // namespace placid::detail
