// Builds, updates and evicts executable graphs.
#include "execute/graphs/graph_cache.hpp"

#include <string_view>

#include "base/scope_exit.hpp"

namespace placid::detail {

namespace {

/// An executable's own cost, in nodes.
constexpr std::size_t graph_overhead = 64;

std::size_t hash_of(const std::vector<std::uint64_t>& shape) {
  return std::hash<std::string_view>{}(
      {reinterpret_cast<const char*>(shape.data()), shape.size() * sizeof(std::uint64_t)});
}

}  // namespace

std::vector<node_handle> graph_cache::add_nodes(driver& gpu, graph_handle graph, graph_spec& work) {
  std::vector<node_handle> nodes(work.size());
  std::vector<node_handle> after;
  for (std::size_t i = 0; i < work.size(); ++i) {
    after.clear();
    for (const std::uint32_t each : work.predecessors_of(i)) after.push_back(nodes[each]);
    gpu.check(gpu.graphs().add(graph, after, work.work_of(i), &nodes[i]), "add to a graph");
  }
  return nodes;
}

graph_cache::found graph_cache::prepare(graph_spec& work) {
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

void graph_cache::keep(graph_spec& work) {
  work.drop_captured();
  std::swap(entries_.front().work, work);
}

void graph_cache::remove(std::list<entry>::iterator gone) {
  nodes_ -= gone->nodes.size() + graph_overhead;
  by_key_.erase(gone->key);
  entries_.erase(gone);
}

}  // namespace placid::detail
