// Keeps built and captured graphs as lists of work, and enqueues that work at each launch.
#include "driver/simulated/simulated_graphs.hpp"

#include <algorithm>

#include "driver/host_copy.hpp"
#include "driver/simulated/simulated_driver.hpp"

namespace placid::detail {

using simulated::require;

namespace {

constexpr std::size_t streams_for_each_gpu = 4;

}  // namespace

void simulated_graphs::node_state::set(const graph_work& given) {
  work = given;
  shapes.assign(given.shapes.begin(), given.shapes.end());
  pattern.assign(given.pattern.begin(), given.pattern.end());
}

simulated_graphs::graph_state& simulated_graphs::state_of(graph_handle graph) {
  const auto found = graphs_.find(graph);
  require(found != graphs_.end(), "a stale graph was used");
  return found->second;
}

simulated_graphs::executable_state& simulated_graphs::state_of(executable_handle executable) {
  const auto found = executables_.find(executable);
  require(found != executables_.end(), "a stale executable graph was used");
  return found->second;
}

result simulated_graphs::create(graph_handle* graph) {
  return owner_.fallible("create_graph", [&] { graphs_[*graph = graph_handle{++last_handle_}]; });
}

result simulated_graphs::add_loop(graph_handle graph, std::span<const node_handle> after, int gpu,
                                  const std::uint64_t* starts, loop_handles* made) {
  return owner_.fallible("add_loop", [&] {
    require(owner_.machine_.cuda_version >= version_with_graph_loops, result::not_supported);
    graph_state& state = state_of(graph);
    require(state.loop_gpu == host_location || gpu == state.loop_gpu, result::invalid_value);
    *made = {node_handle{state.nodes.size()}, graph_handle{++last_handle_}, last_handle_};
    graphs_[made->body].loop_gpu = gpu;
    state.nodes.push_back(
        {{.type = graph_work::kind::loop, .gpu = gpu, .child = made->body, .goes_on = starts},
         {},
         {},
         {after.begin(), after.end()}});
  });
}

std::vector<node_handle> simulated_graphs::add_nodes_of(graph_handle child, graph_state& parent,
                                                        std::span<const node_handle> after) {
  std::vector<node_handle> all(after.begin(), after.end());
  const std::size_t first = parent.nodes.size();
  for (node_state each : state_of(child).nodes) {
    for (node_handle& other : each.after) other = node_handle{first + index_of(other)};
    each.after.insert(each.after.end(), after.begin(), after.end());
    all.push_back(node_handle{parent.nodes.size()});
    parent.nodes.push_back(std::move(each));
  }
  return all;
}

result simulated_graphs::add(graph_handle graph, std::span<const node_handle> after,
                             const graph_work& work, node_handle* node) {
  return owner_.fallible("add_node", [&] {
    graph_state& state = state_of(graph);
    const std::set distinct(after.begin(), after.end());
    require(distinct.size() == after.size(), result::invalid_value);
    require(after.empty() || index_of(*distinct.rbegin()) < state.nodes.size(),
            result::invalid_value);
    require(state.loop_gpu == host_location || work.gpu == state.loop_gpu, result::invalid_value);
    owner_.require_within_limits(work.kernel, work.gpu);
    node_state made{{}, {}, {}, {after.begin(), after.end()}};
    made.set(work);
    if (work.type == graph_work::kind::child) made.after = add_nodes_of(work.child, state, after);
    *node = node_handle{state.nodes.size()};
    state.nodes.push_back(std::move(made));
  });
}

result simulated_graphs::destroy(graph_handle graph) {
  return owner_.guarded([&] { erase(graph); });
}

void simulated_graphs::erase(graph_handle graph) {
  for (const node_state& each : state_of(graph).nodes) {
    if (each.work.type == graph_work::kind::loop) erase(each.work.child);
  }
  graphs_.erase(graph);
}

void simulated_graphs::copy_rounds(std::vector<node_state>& nodes) {
  std::vector<std::set<std::size_t>> loops_up_to;  // each node, along its edges
  std::size_t loops = 0;
  for (node_state& each : nodes) {
    std::set<std::size_t> before;
    for (const node_handle other : each.after) before.merge(std::set(loops_up_to[index_of(other)]));
    if (each.work.type == graph_work::kind::loop) {
      copy_rounds(each.round = state_of(each.work.child).nodes);
      loops_side_by_side_ += loops - before.size();
      before.insert(loops++);
    }
    loops_up_to.push_back(std::move(before));
  }
}

/// Puts a node on the stream of a predecessor that is last there, or else on each stream in turn.
void simulated_graphs::assign_streams(executable_state& made) {
  std::map<std::pair<int, std::size_t>, stream_handle> streams;
  std::map<stream_handle, std::size_t> last_on;
  std::size_t turn = 0;
  for (const node_state& each : made.graph.nodes) {
    const auto before = std::ranges::find_if(each.after, [&](node_handle other) {
      return made.graph.nodes[index_of(other)].work.gpu == each.work.gpu &&
             last_on[made.streams[index_of(other)]] == index_of(other);
    });
    stream_handle& chosen = before != each.after.end()
                                ? made.streams[index_of(*before)]
                                : streams[{each.work.gpu, turn++ % streams_for_each_gpu}];
    if (chosen == nullptr) chosen = owner_.streams_.create_stream(each.work.gpu);
    last_on[chosen] = made.streams.size();
    made.streams.push_back(chosen);
  }
}

result simulated_graphs::instantiate(graph_handle graph, bool /*is_captured*/,
                                     executable_handle* executable) {
  return owner_.fallible("instantiate", [&] {
    executable_state made{state_of(graph), {}};
    copy_rounds(made.graph.nodes);
    assign_streams(made);
    executables_[*executable = executable_handle{++last_handle_}] = std::move(made);
  });
}

result simulated_graphs::update(executable_handle executable, node_handle node,
                                const graph_work& work) {
  return owner_.fallible("update_node", [&] {
    node_state& changed = state_of(executable).graph.nodes.at(index_of(node));
    require(changed.work.type == work.type && changed.work.gpu == work.gpu, result::invalid_value);
    changed.set(work);
  });
}

result simulated_graphs::destroy(executable_handle executable) {
  return owner_.guarded([&] {
    const std::vector<stream_handle>& streams = state_of(executable).streams;
    for (stream_handle each : std::set(streams.begin(), streams.end()))
      owner_.streams_.destroy_stream(each);
    executables_.erase(executable);
  });
}

/// Finds the nodes whose stream has taken more work before a node on another stream waits for them.
/// Only these get an event, since an event copies a vector clock, which is long with many streams.
std::vector<bool> simulated_graphs::nodes_needing_events(const executable_state& launched) {
  std::vector<bool> needs(launched.streams.size());
  std::unordered_map<stream_handle, std::size_t> last_on;
  for (std::size_t i = 0; i < needs.size(); ++i) {
    for (const node_handle other : launched.graph.nodes[i].after) {
      stream_handle there = launched.streams[index_of(other)];
      if (there != launched.streams[i] && last_on[there] != index_of(other))
        needs[index_of(other)] = true;
    }
    last_on[launched.streams[i]] = i;
  }
  return needs;
}

/// As on a GPU, a node that breaks a rule does not fail the launch, but faults later calls.
void simulated_graphs::enqueue_node(stream_handle where, const node_state& node, bool is_last) {
  kernel_launch once = node.work.kernel;
  if (!is_last) once.release = nullptr;
  try {
    using enum graph_work::kind;
    if (node.work.type == kernel) owner_.enqueue_kernel(where, once);
    if (node.work.type == loop) enqueue_loop(where, node, is_last);
    if (node.work.type == copy) owner_.enqueue_copy(where, node.shapes);
    if (node.work.type == fill) owner_.enqueue_fill(where, node.shapes, node.pattern);
  } catch (const simulated::violation& broken) {
    owner_.note_violation(broken);
    owner_.enqueue_release(where, once);
  }
}

void simulated_graphs::launch_nodes(stream_handle order, const executable_state& launched,
                                    bool is_last) {
  simulated::stream_model& streams = owner_.streams_;
  const std::set own(launched.streams.begin(), launched.streams.end());
  for (stream_handle each : own) {
    streams.follow(each, order);
    streams.charge(each, order);
  }
  const std::vector<bool> is_marked = nodes_needing_events(launched);
  std::vector<event_handle> ends;
  for (const node_state& each : launched.graph.nodes) {
    stream_handle where = launched.streams[ends.size()];
    for (const node_handle other : each.after) {
      const std::size_t i = index_of(other);
      if (launched.streams[i] == where) continue;
      is_marked[i] ? streams.wait(where, ends[i]) : streams.follow(where, launched.streams[i]);
    }
    enqueue_node(where, each, is_last);
    ends.push_back(is_marked[ends.size()] ? streams.create_event(streams.gpu_of(where)) : nullptr);
    if (ends.back() != nullptr) streams.record(ends.back(), where);
  }
  for (stream_handle each : own) streams.follow(order, each);
  owner_.enqueue(order, {}, [](bool /*run*/) {});  // a stream keeps its waits until it has work
  std::erase(ends, nullptr);
  for (event_handle each : ends) streams.destroy_event(each);
}

void simulated_graphs::for_each_within(const node_state& node,
                                       const std::function<void(const node_state&)>& visit) {
  visit(node);
  for (const node_state& each : node.round) for_each_within(each, visit);
}

bool simulated_graphs::run_node(const node_state& node) {
  const graph_work& work = node.work;
  using enum graph_work::kind;
  for (const copy_shape& each : node.shapes)
    work.type == copy ? copy_on_host(each) : fill_on_host(each, node.pattern);
  if (work.kernel.host_form != nullptr) return work.kernel.host_form(work.kernel.context);
  bool is_sound = true;
  for (bool goes_on = work.type == loop && (work.goes_on == nullptr || *work.goes_on != 0);
       std::exchange(goes_on, false);) {
    for (const node_state& each : node.round) {
      is_sound &= run_node(each);
      if (each.work.type == condition) goes_on = is_sound && *each.work.goes_on != 0;
    }
  }
  return is_sound;
}

/// A loop is one piece of work, which runs its nodes in turn.
void simulated_graphs::enqueue_loop(stream_handle order, const node_state& loop, bool is_last) {
  std::vector<footprint> bytes;
  for_each_within(loop, [&](const node_state& node) {
    const std::span<const footprint> touched = node.work.kernel.footprints;
    bytes.insert(bytes.end(), touched.begin(), touched.end());
    for (const copy_shape& each : node.shapes) {
      if (node.work.type == graph_work::kind::copy) bytes.push_back(read_by(each));
      bytes.push_back(written_by(each));
    }
  });
  owner_.enqueue(order, bytes, [loop, is_last](bool run) {
    if (run) (void)run_node(loop);
    if (is_last) for_each_within(loop, [](const node_state& each) { each.work.kernel.let_go(); });
  });
}

result simulated_graphs::launch_repeatedly(stream_handle order, executable_handle executable,
                                           std::size_t times, std::size_t* launched) {
  *launched = 0;
  return owner_.fallible("launch_graph", [&] {
    owner_.require_context_of(order);
    const executable_state& state = state_of(executable);
    for (; *launched < times; ++*launched) launch_nodes(order, state, *launched + 1 == times);
  });
}

void simulated_graphs::abandon(stream_handle order, const kernel_launch& kernel) {
  (void)owner_.guarded([&] { owner_.enqueue_release(order, kernel); });
}

result simulated_graphs::begin_capture(stream_handle order) {
  return owner_.fallible("begin_capture", [&] {
    require(owner_.streams_.has(order) && !is_capturing(order), result::invalid_value);
    graphs_[capturing_[order].graph = graph_handle{++last_handle_}];
  });
}

result simulated_graphs::end_capture(stream_handle order, graph_handle* graph) {
  return owner_.guarded([&] {
    require(is_capturing(order), result::invalid_value);
    frontier end = capturing_[order];
    std::erase_if(capturing_, [&](const auto& each) { return each.second.graph == end.graph; });
    const std::vector<node_state>& nodes = state_of(end.graph).nodes;
    for (std::size_t i = nodes.size(); i-- > 0;) {
      if (!end.nodes.contains(node_handle{i})) {
        graphs_.erase(end.graph);
        throw simulated::rejected_call{result::capture_unjoined};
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
  nodes.push_back({{}, {}, {}, {last.begin(), last.end()}});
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
