// Gets a batch of held operations onto its lane.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/ticker.hpp"
#include "driver/scopes.hpp"
#include "execute/graphs/graph_cache.hpp"
#include "execute/streams/device_set.hpp"
#include "execute/timing/operation_timer.hpp"

namespace placid::detail {

struct held_batch {
  graph_spec work;
  lane* order = nullptr;
  std::size_t operations = 0;
  run_records records;
};

/// A graph that belongs to a cached step.
struct kept_graph : immovable {
  ~kept_graph() { clear(); }

  void clear() {
    work.clear();
    changed.clear();
    if (!built) return;
    const context_scope scope(*owner, gpu);
    built.reset();
  }

  graph_spec work;
  std::vector<std::size_t> changed;  // nodes, since the last launch
  // The launcher's.
  std::optional<owned_graph> built;
  std::vector<node_handle> nodes;
  driver* owner = nullptr;
  int gpu = 0;
};

/// Batches reach their lanes in the order given, and each call leaves its batch empty. Calls must
/// not overlap. The operations already count as issued, so a failed launch faults the runtime.
class graph_launcher : immovable {
public:
  graph_launcher(const topology& machine, failure_log& failures, device_set& devices,
                 operation_timer* timer)
      : driver_(machine.gpu_driver()),
        failures_(failures),
        devices_(devices),
        timer_(timer),
        cache_(driver_) {}
  ~graph_launcher() { stop(); }

  /// Returns false if it could not be a graph, and has been launched node by node, just once.
  bool launch(held_batch& batch, std::size_t repeats);
  /// Runs it again for as long as `*goes_on` is not zero. Returns false, with nothing done, if the
  /// driver cannot.
  bool launch_loop(held_batch& batch, const std::uint64_t* goes_on);
  /// Builds or updates the graph, and launches it as one operation.
  void launch(kept_graph& graph, lane& order);
  /// Leaves the launch to a thread. Updating a graph takes as long as planning it did, and the
  /// caller can plan the next meanwhile.
  void launch_soon(held_batch& batch);
  /// Returns once the batch given to launch_soon() has been launched.
  void catch_up();
  [[nodiscard]] bool is_behind() const { return is_behind_; }
  [[nodiscard]] bool times_batches() const { return timer_ != nullptr; }

  /// Whether a launch since the last call has had to do more than update a graph.
  bool take_missed() { return missed_.exchange(false); }
  /// Ends the thread and frees the graphs. No batch may be held.
  void stop();

private:
  bool launch_now(held_batch& batch, std::size_t repeats);
  void launch_each_node(graph_spec& nodes, lane& main);
  void begin(held_batch& batch, operation_timer::started& timer);
  void end(held_batch& batch, operation_timer::started timer);

  driver* driver_;
  failure_log& failures_;
  device_set& devices_;
  operation_timer* timer_;  // null if none needs the times
  graph_cache cache_;
  std::optional<int> used_gpu_;
  std::atomic<bool> missed_{false};

  spin_mutex launching_;  // the batch that was handed over
  held_batch handed_;
  alignas(cache_line) std::atomic<bool> is_behind_{false};
  ticker helper_{std::chrono::microseconds(0), [this] {
                   catch_up();
                   return false;
                 }};
};

}  // namespace placid::detail
