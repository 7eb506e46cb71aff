// Turns the work of capturing streams into a graph's nodes, under CUDA's rules.
#include <algorithm>

#include "driver/simulated/simulated_driver.hpp"

namespace placid::detail {

using simulated::require;

result simulated_graphs::begin_capture(stream_handle order) {
  return owner_.fallible("begin_capture", [&](auto&) {
    require(owner_.streams_.has(order) && !is_capturing(order), result::invalid_value);
    graphs_[capturing_[order].graph = graph_handle{++last_handle_}];
  });
}

result simulated_graphs::end_capture(stream_handle order, graph_handle* graph) {
  return owner_.guarded([&](auto&) {
    require(is_capturing(order), result::invalid_value);
    frontier end = capturing_[order];
    std::erase_if(capturing_, [&](const auto& each) { return each.second.graph == end.graph; });
    const std::vector<node_state>& nodes = state_of(end.graph).nodes;
    for (std::size_t i = nodes.size(); i-- > 0;) {
      if (!end.nodes.contains(node_handle{i})) {
        graphs_.erase(end.graph);
        throw simulated::refusal{result::capture_unjoined};
      }
      end.nodes.insert(nodes[i].after.begin(), nodes[i].after.end());
    }
    *graph = end.graph;
  });
}

bool simulated_graphs::captures(stream_handle order, graph_work work) {
  const auto found = capturing_.find(order);
  if (found == capturing_.end()) return false;
  require(work.kernel.release == nullptr, "a kernel that can run only once was captured");
  auto& [graph, last] = found->second;
  std::vector<node_state>& nodes = state_of(graph).nodes;
  work.gpu = owner_.streams_.gpu_of(order);
  nodes.push_back({{}, {}, {last.begin(), last.end()}});
  nodes.back().set(work);
  last = {node_handle{nodes.size() - 1}};
  return true;
}

bool simulated_graphs::captures_record(event_handle event, stream_handle order) {
  captured_.erase(event);
  if (is_capturing(order)) captured_[event] = capturing_[order];
  return was_captured(event);
}

bool simulated_graphs::captures_wait(stream_handle order, event_handle event) {
  if (!was_captured(event)) {
    require(!is_capturing(order), "a capturing stream waited for work outside its capture");
    return false;
  }
  const frontier& point = captured_[event];
  const auto is_in_it = [&](const auto& each) { return each.second.graph == point.graph; };
  require(std::ranges::any_of(capturing_, is_in_it), "a stream waited for an ended capture");
  frontier& own = capturing_.try_emplace(order, point).first->second;
  require(own.graph == point.graph, "a wait would have merged two captures");
  own.nodes.insert(point.nodes.begin(), point.nodes.end());
  return true;
}

}  // namespace placid::detail
