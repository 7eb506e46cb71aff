// Collapses sections, drops redundant edges, and writes DOT.
#include "observe/graph_drawing.hpp"

#include <bitset>

#include "base/text.hpp"
#include "observe/users_text.hpp"

namespace placid::detail {

namespace {

constexpr std::size_t longest_label = 200;

/// For the inside of a quoted label, where Graphviz reads backslashes and HTML entities.
std::string dot_escaped(std::string_view text) {
  std::string escaped;
  for (const char each : one_line(text.substr(0, longest_label))) {
    if (each == '"' || each == '\\') escaped += '\\';
    escaped += each;
    if (each == '&') escaped += "amp;";
  }
  return text.size() > longest_label ? escaped + "..." : escaped;
}

const char* colour_of(std::size_t place) {
  static constexpr std::array devices{"#a6cee3", "#b2df8a", "#fdbf6f", "#cab2d6",
                                      "#fb9a99", "#ffff99", "#8dd3c7", "#fccde5"};
  const place_id where = place_id::at_index(place);
  return where.is_device() ? devices[where.ordinal() % devices.size()] : "#e0e0e0";
}

/// Outermost first.
std::vector<section::pointer> levels_of(section::pointer innermost) {
  std::vector<section::pointer> levels;
  for (; innermost; innermost = innermost->outer) levels.insert(levels.begin(), innermost);
  return levels;
}

}  // namespace

graph_node graph_drawing::node_for(const event& task, bool continues_task) {
  const std::vector<section::pointer> levels = levels_of(task.within);
  const section* closed = levels.size() > depth_ ? levels[depth_].get() : nullptr;
  if (closed != nullptr) {
    if (const auto known = sections_.find(closed->number); known != sections_.end())
      return known->second;
  } else if (const auto known = parts_.find(task.processor.index());
             known != parts_.end() && !continues_task) {
    return known->second;
  }
  if (nodes_.size() == most_nodes) return 0;
  const auto number = static_cast<graph_node>(nodes_.size() + 1);
  if (closed != nullptr) {
    nodes_.push_back({dot_escaped(closed->name), closed->outer, true});
    return sections_[closed->number] = number;
  }
  nodes_.push_back({dot_escaped(task.name), task.within});
  if (!task.writes.empty()) nodes_.back().label += "\\nwrites " + dot_escaped(task.writes);
  return parts_[task.processor.index()] = number;
}

graph_node graph_drawing::add(const event& task, const antecedents& earlier) {
  const bool is_new_task = std::exchange(task_number_, task.task_number) != task.task_number;
  if (is_new_task) parts_.clear();
  // A later task in a section that is drawn could lack the path that leads to it.
  const graph_node number = left_out_ == 0 ? node_for(task, earlier.continues_task) : 0;
  if (number == 0) {
    left_out_ += is_new_task || left_out_ == 0 ? 1 : 0;
    return 0;
  }
  node& drawn = nodes_[number - 1];
  if (std::exchange(drawn.last_task, task.task_number) != task.task_number) ++drawn.tasks;
  drawn.places.insert(task.processor.index());
  drawn.after.insert(earlier.nodes.begin(), earlier.nodes.end());
  drawn.after.erase(number);
  return number;
}

std::string graph_drawing::node_text(graph_node number) const {
  const node& drawn = nodes_[number - 1];
  std::string places;
  std::string colours;
  for (const std::size_t place : drawn.places) {
    places += (places.empty() ? "" : ", ") + place_id::at_index(place).name();
    colours += concat(colours.empty() ? "" : ":", colour_of(place));
  }
  if (drawn.places.size() > 4) places = concat(drawn.places.size(), " places");
  if (drawn.is_section)
    places = concat(drawn.tasks, drawn.tasks == 1 ? " task on " : " tasks on ", places);
  std::string text =
      concat('n', number, " [label=\"", drawn.label, "\\n", places, "\", fillcolor=\"", colours,
             '"', drawn.is_section ? ", style=striped, penwidth=2];" : "];");
  for (const section* open = drawn.inside.get(); open != nullptr; open = open->outer.get())
    text = concat("subgraph cluster_", open->number, " { label=\"", dot_escaped(open->name), "\"; ",
                  text, " }");
  return concat("  ", text, '\n');
}

/// Sections that threads interleave may follow later nodes. Such edges are all kept.
std::string graph_drawing::edges_text() const {
  std::string text;
  std::vector<std::bitset<most_nodes + 1>> ancestors(nodes_.size() + 1);
  for (graph_node to = 1; to <= nodes_.size(); ++to) {
    for (const graph_node from : nodes_[to - 1].after) {
      if (ancestors[to][from]) continue;
      text += concat("  n", from, " -> n", to, ";\n");
      if (from < to) (ancestors[to] |= ancestors[from]).set(from);
    }
  }
  return text;
}

std::string graph_drawing::text() const {
  std::string text =
      "digraph tasks {\n  graph [fontname=Helvetica];\n"
      "  node [shape=box, style=\"filled,rounded\", fontname=Helvetica];\n";
  for (graph_node number = 1; number <= nodes_.size(); ++number) text += node_text(number);
  text += edges_text();
  if (left_out_ > 0)
    text += concat("  label=\"", left_out_,
                   " later tasks are left out. A task_section makes one node of many.\";\n");
  return text + "}\n";
}

}  // namespace placid::detail
