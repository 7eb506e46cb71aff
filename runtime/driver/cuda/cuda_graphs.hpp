// The graph interface, on CUDA.
#pragma once

#include <atomic>
#include <vector>

#include "driver/cuda/own_kernels.hpp"
#include "driver/graph_driver.hpp"

namespace placid::detail::cuda {

std::string round_kernels_ptx();

class cuda_graphs final : public graph_driver {
public:
  /// `contexts` are the primary ones, by GPU.
  cuda_graphs(const entry_points& cu, const std::vector<std::atomic<context>>& contexts,
              own_kernels& strided);

  result create(graph_handle* graph) override { return cu_.create_graph(graph, 0); }
  result add_loop(graph_handle graph, int gpu, graph_handle* body, std::uint64_t* loop) override;
  result add(graph_handle graph, std::span<const node_handle> after, const graph_work& work,
             node_handle* node) override;
  result destroy(graph_handle graph) override { return cu_.destroy_graph(graph); }

  result instantiate(graph_handle graph, bool allocates, executable_handle* executable) override {
    return cu_.instantiate(executable, graph, allocates ? instantiate_auto_free : 0);
  }
  result update(executable_handle executable, node_handle node, const graph_work& work) override;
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
  bool can_nest(graph_handle graph) override;
  result find_round_test(void** function) override { return rounds_.find(0, function); }

private:
  /// Returns use(kernel_node) for work that is a kernel, ours or the caller's.
  template <class Use>
  result as_kernel(const graph_work& work, Use use);

  const entry_points& cu_;
  const std::vector<std::atomic<context>>& contexts_;
  own_kernels& strided_;
  own_kernels rounds_;
  own_kernels conditions_;  // apart, since an older driver cannot load it
};

}  // namespace placid::detail::cuda
