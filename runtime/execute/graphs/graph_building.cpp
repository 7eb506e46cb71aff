// A loop's body is a graph too, which ends with a node that says whether it goes on.
#include "execute/graphs/graph_building.hpp"

namespace placid::detail {

std::vector<node_handle> add_nodes(driver& gpu, graph_handle graph, graph_spec& work,
                                   bool is_loop_body) {
  std::vector<node_handle> nodes(work.size());
  std::vector<node_handle> after;
  for (std::size_t i = 0; i < work.size(); ++i) {
    after.clear();
    for (const std::uint32_t each : work.predecessors_of(i)) after.push_back(nodes[each]);
    graph_work next = work.work_of(i);
    next.continues_chain &= !is_loop_body;
    if (loop_spec* const loop = work.loop_at(i)) {
      nodes[i] = add_loop(gpu, graph, after, next.gpu, loop->round, loop->goes_on, true);
    } else {
      gpu.check(gpu.graphs().add(graph, after, next, &nodes[i]), "add to a graph");
    }
  }
  return nodes;
}

node_handle add_loop(driver& gpu, graph_handle graph, std::span<const node_handle> after, int where,
                     graph_spec& round, const std::uint64_t* goes_on, bool tests_first) {
  loop_handles made;
  gpu.check(gpu.graphs().add_loop(graph, after, where, tests_first ? goes_on : nullptr, &made),
            "make a loop");
  std::vector<node_handle> ends = add_nodes(gpu, made.body, round, true);
  std::vector<bool> is_followed(ends.size());
  for (std::size_t i = 0; i < ends.size(); ++i) {
    for (const std::uint32_t each : round.predecessors_of(i)) is_followed[each] = true;
  }
  std::erase_if(ends, [&](const node_handle& each) { return is_followed[&each - ends.data()]; });
  const graph_work ending{
      .type = graph_work::kind::condition, .gpu = where, .loop = made.loop, .goes_on = goes_on};
  node_handle last{};
  gpu.check(gpu.graphs().add(made.body, ends, ending, &last), "end a loop");
  return made.node;
}

}  // namespace placid::detail
