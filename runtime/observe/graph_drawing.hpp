// The task graph, for Graphviz.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "observe/array_history.hpp"

namespace placid::detail {

/// A node is what one task does at one place, or a whole section. An edge says that two conflict,
/// and that no path says so already.
class graph_drawing {
public:
  /// Graphviz takes minutes to lay out more, and nobody could read it.
  static constexpr std::size_t most_nodes = 2000;

  /// It opens `depth` levels of sections.
  explicit graph_drawing(int depth) : depth_(static_cast<std::size_t>(depth)) {}

  /// Returns 0 once the graph is full.
  graph_node add(const event& task, const antecedents& earlier);
  [[nodiscard]] std::string text() const;

private:
  struct node {
    std::string label;
    section::pointer inside;  // an open one
    bool is_section = false;
    std::size_t tasks = 0;
    std::size_t last_task = 0;
    std::set<std::size_t> places{};                // by index
    std::set<graph_node, std::greater<>> after{};  // the latest first
  };

  graph_node node_for(const event& task, bool continues_task);
  [[nodiscard]] std::string node_text(graph_node number) const;
  [[nodiscard]] std::string edges_text() const;

  std::size_t depth_;
  std::vector<node> nodes_;
  std::map<std::uint64_t, graph_node> sections_;
  std::size_t task_number_ = 0;
  std::map<std::size_t, graph_node> parts_;  // of that task, by place
  std::size_t left_out_ = 0;                 // tasks
};

}  // namespace placid::detail
