// The graph interface, on CUDA.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

#include "driver/cuda/own_kernels.hpp"
#include "driver/cuda/strided_kernels.hpp"
#include "driver/graph_driver.hpp"

namespace placid::detail::cuda {

class cuda_graphs final : public graph_driver {
public:
  /// `contexts` are the primary ones, by GPU.
  cuda_graphs(const entry_points& cu, const std::vector<std::atomic<context>>& contexts,
              own_kernels& kernels)
      : cu_(cu), contexts_(contexts), kernels_(kernels) {}

  result create(graph_handle* graph) override { return cu_.create_graph(graph, 0); }
  result add_loop(graph_handle graph, std::span<const node_handle> after, int gpu,
                  const std::uint64_t* starts, loop_handles* made) override {
    if (!cu_.newer) return result::not_supported;
    result code = cu_.create_condition(&made->loop, graph, contexts_[gpu], 1,
                                       starts == nullptr ? condition_assign_default : 0);
    node_handle first_test{};
    if (code == result::success && starts != nullptr) {
      const graph_work test{
          .type = graph_work::kind::condition, .gpu = gpu, .loop = made->loop, .goes_on = starts};
      code = add(graph, std::exchange(after, {&first_test, 1}), test, &first_test);
    }
    if (code != result::success) return code;
    loop_node parameters{.condition = made->loop, .where = contexts_[gpu]};
    code = cu_.add_loop_node(&made->node, graph, after.empty() ? nullptr : after.data(),
                             after.size(), &parameters);
    if (code == result::success) made->body = *parameters.bodies;
    return code;
  }
  result add(graph_handle graph, std::span<const node_handle> after, const graph_work& work,
             node_handle* node) override {
    const node_handle* first = after.empty() ? nullptr : after.data();
    if (work.type == graph_work::kind::nothing)
      return cu_.add_empty_node(node, graph, first, after.size());
    if (work.type == graph_work::kind::child)
      return cu_.add_child_node(node, graph, first, after.size(), work.child);
    const bool is_early = work.continues_chain && kernels_.may_start_early &&
                          (work.kernel.may_start_early || !work.shapes.empty());
    result code = as_kernel(work, [&](const kernel_node& kernel) {
      return cu_.add_kernel_node(node, graph, is_early ? nullptr : first,
                                 is_early ? 0 : after.size(), &kernel);
    });
    constexpr launch_attribute priority{most_urgent};
    if (code == result::success && work.is_urgent)
      code = cu_.set_node_attribute(*node, launch_priority, &priority);
    constexpr early_edge edge;
    return code == result::success && is_early ? cu_.add_edges(graph, first, node, &edge, 1) : code;
  }
  result destroy(graph_handle graph) override { return cu_.destroy_graph(graph); }

  result instantiate(graph_handle graph, bool is_captured, executable_handle* executable) override {
    return cu_.instantiate(executable, graph,
                           is_captured ? instantiate_auto_free : instantiate_node_priority);
  }
  result update(executable_handle executable, node_handle node, const graph_work& work) override {
    return as_kernel(work, [&](const kernel_node& kernel) {
      return cu_.update_kernel_node(executable, node, &kernel);
    });
  }
  result launch(stream_handle order, executable_handle executable) override {
    return cu_.launch_graph(executable, order);
  }
  result destroy(executable_handle executable) override {
    return cu_.destroy_executable(executable);
  }

  result begin_capture(stream_handle order) override {
    return cu_.begin_capture(order, capture_relaxed);
  }
  result end_capture(stream_handle order, graph_handle* graph) override {
    return cu_.end_capture(order, graph);
  }
  bool can_nest(graph_handle graph) override {
    std::size_t count = 0;
    if (cu_.graph_nodes(graph, nullptr, &count) != result::success) return false;
    std::vector<node_handle> nodes(count);
    if (count > 0 && cu_.graph_nodes(graph, nodes.data(), &count) != result::success) return false;
    return std::ranges::all_of(nodes, [this](node_handle node) {
      node_type type{};
      return cu_.type_of_node(node, &type) == result::success &&
             (type == node_type::kernel || type == node_type::copy || type == node_type::set ||
              type == node_type::empty);
    });
  }
  result find_round_test(void** function) override {
    return kernels_.find(own_kernels::round_test, function);
  }

private:
  /// Returns use(kernel_node) for work that is a kernel, ours or the caller's.
  template <class Use>
  result as_kernel(const graph_work& work, Use use) {
    const kernel_launch& given = work.kernel;
    kernel_node node{.grid = given.grid,
                     .block = given.block,
                     .shared_bytes = given.shared_bytes,
                     .arguments = given.arguments,
                     .kernel = given.function,
                     .where = contexts_[work.gpu]};
    if (given.is_for_one_gpu) std::swap(node.function, node.kernel);
    if (work.type == graph_work::kind::kernel) return use(node);
    if (work.type == graph_work::kind::condition) {
      std::uint64_t loop = work.loop;
      const std::uint64_t* goes_on = work.goes_on;
      std::array<void*, 2> arguments{&loop, &goes_on};
      node.arguments = arguments.data();
      const result code = kernels_.find(own_kernels::loop_condition, &node.kernel);
      return code != result::success ? code : use(node);
    }
    strided_launch call(work.shapes, work.pattern);
    void* argument = &call.arguments;
    node.grid[0] = call.blocks;
    node.block[0] = strided_threads;
    node.arguments = &argument;
    const result code = kernels_.find(call.kernel, &node.kernel);
    return code != result::success ? code : use(node);
  }

  const entry_points& cu_;
  const std::vector<std::atomic<context>>& contexts_;
  own_kernels& kernels_;
};

}  // namespace placid::detail::cuda
