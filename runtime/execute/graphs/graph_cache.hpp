// Executable graphs, kept by the shape of the graph specs that they were made from.
#pragma once

#include <list>
#include <unordered_map>
#include <vector>

#include "execute/graphs/graph_spec.hpp"

namespace placid::detail {

/// Not thread-safe. Calls are made in a GPU's context.
class graph_cache {
public:
  /// The least recently used graphs go once there are more nodes than this.
  static constexpr std::size_t most_nodes = 32768;

  explicit graph_cache(driver* gpu) : driver_(gpu) {}

  struct found {
    owned_graph& graph;
    bool is_new;
  };

  /// Returns a graph that does the spec's work: a new one, or a cached one of the same shape with
  /// the nodes that differ updated. Throws out_of_memory or device_error.
  found prepare(graph_spec& work);
  /// After prepare(): stores `work` for the next comparison, by a swap that leaves it unspecified.
  void keep(graph_spec& work);
  /// Instead of keep(): discards the graph that prepare() returned.
  void drop() { remove(entries_.begin()); }
  void clear() {
    while (!entries_.empty()) drop();
  }

  /// Adds a spec's nodes to a graph, and returns them. Throws as prepare() does.
  static std::vector<node_handle> add_nodes(driver& gpu, graph_handle graph, graph_spec& work);

private:
  struct entry {
    entry(driver& gpu, std::size_t shape_hash) : graph(gpu), key(shape_hash) {}

    owned_graph graph;
    std::size_t key;
    std::vector<node_handle> nodes;
    graph_spec work;
  };

  void remove(std::list<entry>::iterator gone);

  driver* driver_;
  std::list<entry> entries_;  // the latest used first
  std::unordered_map<std::size_t, std::list<entry>::iterator> by_key_;
  std::size_t nodes_ = 0;
};

}  // namespace placid::detail
