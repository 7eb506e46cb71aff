// Executable graphs, kept by the shape of the graph specs that they were made from.
#pragma once

#include <list>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/scope_exit.hpp"
#include "execute/graphs/graph_building.hpp"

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
  found prepare(graph_spec& work) {
    const std::size_t key = hash_of(work.shape());
    const auto known = by_key_.find(key);
    const bool is_new = known == by_key_.end() || known->second->work.shape() != work.shape();
    if (!is_new) {
      entries_.splice(entries_.begin(), entries_, known->second);
    } else {
      if (known != by_key_.end()) remove(known->second);
      const std::size_t added = work.size() + graph_overhead;
      while (!entries_.empty() && nodes_ + added > most_nodes) remove(std::prev(entries_.end()));
      entries_.emplace_front(*driver_, key).nodes.resize(work.size());
      by_key_.emplace(key, entries_.begin());
      nodes_ += added;
    }
    entry& chosen = entries_.front();
    scope_exit undo([this] { drop(); });
    if (is_new) {
      chosen.nodes = add_nodes(*driver_, chosen.graph.handle(), work);
      chosen.graph.executable();
    } else {
      executable_handle executable = chosen.graph.executable();
      for (std::size_t i = 0; i < work.size(); ++i) {
        if (work.has_same_work(chosen.work, i)) continue;
        driver_->check(driver_->graphs().update(executable, chosen.nodes[i], work.work_of(i)),
                       "update a graph");
      }
    }
    undo.dismiss();
    return {chosen.graph, is_new};
  }
  /// After prepare(): stores `work` for the next comparison, and leaves it unspecified.
  void keep(graph_spec& work) {
    work.let_go();
    graph_spec& kept = entries_.front().work;
    // Swaps alone would in time leave every small graph with the memory of the largest.
    if (work.is_oversized()) {
      kept = work;
    } else {
      std::swap(kept, work);
    }
  }
  /// Instead of keep(): discards the graph that prepare() returned.
  void drop() { remove(entries_.begin()); }
  void clear() {
    while (!entries_.empty()) drop();
  }

private:
  /// An executable's own cost, in nodes.
  static constexpr std::size_t graph_overhead = 64;

  static std::size_t hash_of(const std::vector<std::uint64_t>& shape) {
    return std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(shape.data()), shape.size() * sizeof(std::uint64_t)});
  }

  struct entry {
    entry(driver& gpu, std::size_t shape_hash) : graph(gpu), key(shape_hash) {}

    owned_graph graph;
    std::size_t key;
    std::vector<node_handle> nodes;
    graph_spec work;
  };

  void remove(std::list<entry>::iterator gone) {
    nodes_ -= gone->nodes.size() + graph_overhead;
    by_key_.erase(gone->key);
    entries_.erase(gone);
  }

  driver* driver_;
  std::list<entry> entries_;  // the latest used first
  std::unordered_map<std::size_t, std::list<entry>::iterator> by_key_;
  std::size_t nodes_ = 0;
};

}  // namespace placid::detail
