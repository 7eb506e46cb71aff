// The graph interface, on simulated streams.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "driver/graph_driver.hpp"

namespace placid::detail {

class simulated_driver;

/// A launch spreads the nodes over the executable's own streams, and orders them by the graph's
/// edges alone. So the race check sees a missing edge, and addresses are checked at each launch.
class simulated_graphs final : public graph_driver {
public:
  explicit simulated_graphs(simulated_driver& owner) : owner_(owner) {}

  result create(graph_handle* graph) override;
  result add_loop(graph_handle graph, std::span<const node_handle> after, int gpu,
                  const std::uint64_t* starts, loop_handles* made) override;
  result add(graph_handle graph, std::span<const node_handle> after, const graph_work& work,
             node_handle* node) override;
  result destroy(graph_handle graph) override;
  result instantiate(graph_handle graph, bool is_captured, executable_handle* executable) override;
  result update(executable_handle executable, node_handle node, const graph_work& work) override;
  result launch(stream_handle order, executable_handle executable) override {
    std::size_t launched = 0;
    return launch_repeatedly(order, executable, 1, &launched);
  }
  result launch_repeatedly(stream_handle order, executable_handle executable, std::size_t times,
                           std::size_t* launched) override;
  result destroy(executable_handle executable) override;
  result begin_capture(stream_handle order) override;
  result end_capture(stream_handle order, graph_handle* graph) override;
  bool can_nest(graph_handle /*graph*/) override { return true; }
  void abandon(stream_handle order, const kernel_launch& kernel) override;

  // The driver calls these with its lock held. The first three return whether a capture has taken
  // the call, which must then not run.
  bool captures(stream_handle order, graph_work work);
  bool captures_record(event_handle event, stream_handle order);
  bool captures_wait(stream_handle order, event_handle event);
  [[nodiscard]] bool is_capturing(stream_handle order) const { return capturing_.contains(order); }
  [[nodiscard]] bool was_captured(event_handle event) const { return captured_.contains(event); }

  /// In all the graphs that have been instantiated: pairs of loops with no path between them.
  [[nodiscard]] std::size_t loops_side_by_side() const { return loops_side_by_side_; }
  [[nodiscard]] std::size_t live_objects() const { return graphs_.size() + executables_.size(); }

private:
  struct node_state {
    graph_work work;
    std::vector<copy_shape> shapes;
    std::vector<std::byte> pattern;
    std::vector<node_handle> after;  // a node's handle is its index
    /// Of a loop, once its graph has been instantiated. Until then `work.child` has them.
    std::vector<node_state> round{};

    void set(const graph_work& given);
  };

  struct graph_state {
    std::vector<node_state> nodes;
    int loop_gpu = host_location;  // if it is a loop's body
  };

  struct executable_state {
    graph_state graph;
    std::vector<stream_handle> streams;  // by node
  };

  /// A moment in a capture.
  struct frontier {
    graph_handle graph;
    std::set<node_handle> nodes{};
  };

  static std::size_t index_of(node_handle node) { return static_cast<std::size_t>(node); }

  graph_state& state_of(graph_handle graph);
  executable_state& state_of(executable_handle executable);
  /// Copies a child's nodes into a graph, and returns them with `after`.
  std::vector<node_handle> add_nodes_of(graph_handle child, graph_state& parent,
                                        std::span<const node_handle> after);
  void erase(graph_handle graph);
  void copy_rounds(std::vector<node_state>& nodes);
  void assign_streams(executable_state& made);
  static std::vector<bool> nodes_needing_events(const executable_state& launched);
  /// Only the last launch of several releases the kernels.
  void launch_nodes(stream_handle order, const executable_state& launched, bool is_last);
  void enqueue_node(stream_handle where, const node_state& node, bool is_last);
  void enqueue_loop(stream_handle order, const node_state& loop, bool is_last);
  /// Calls visit() for the node, and for all that are within it.
  static void for_each_within(const node_state& node,
                              const std::function<void(const node_state&)>& visit);
  /// Returns false once a host form has failed, which ends every loop.
  static bool run_node(const node_state& node);

  simulated_driver& owner_;
  std::map<graph_handle, graph_state> graphs_;
  std::map<executable_handle, executable_state> executables_;
  std::map<stream_handle, frontier> capturing_;
  std::map<event_handle, frontier> captured_;
  std::uintptr_t last_handle_ = 0;
  std::size_t loops_side_by_side_ = 0;
};

}  // namespace placid::detail
