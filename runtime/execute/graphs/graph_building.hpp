// Gives the nodes of a graph spec to the driver. Both functions throw as driver::check does.
#pragma once

#include <span>
#include <vector>

#include "execute/graphs/graph_spec.hpp"

namespace placid::detail {

/// Returns the nodes.
std::vector<node_handle> add_nodes(driver& gpu, graph_handle graph, graph_spec& work,
                                   bool is_loop_body = false);

/// Adds one node, which runs `round` for as long as `*goes_on` is not zero.
node_handle add_loop(driver& gpu, graph_handle graph, std::span<const node_handle> after, int where,
                     graph_spec& round, const std::uint64_t* goes_on, bool tests_first);

}  // namespace placid::detail
