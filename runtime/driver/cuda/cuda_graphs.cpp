// Turns graph work into CUDA's nodes, and holds the kernels that end a round of a loop.
#include "driver/cuda/cuda_graphs.hpp"

#include <algorithm>
#include <array>

#include "driver/cuda/strided_kernels.hpp"

namespace placid::detail::cuda {

namespace {

std::string condition_ptx() {
  return R"(.version 8.0
.target sm_60
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 loop, .param .b32 value);
.visible .entry placid_set_condition(.param .u64 loop, .param .u64 goes_on)
{
  .reg .b32 %value;
  .reg .b64 %loop, %address;
  ld.param.u64 %loop, [loop];
  ld.param.u64 %address, [goes_on];
  ld.global.u32 %value, [%address];
  {
    .param .b64 first;
    .param .b32 second;
    st.param.b64 [first], %loop;
    st.param.b32 [second], %value;
    call.uni cudaGraphSetConditional, (first, second);
  }
  ret;
}
)";
}

}  // namespace

std::string round_kernels_ptx() {
  static_assert(sizeof(round_test) == 40 && offsetof(round_count, goes_on) == 8);
  return R"(.version 7.0
.target sm_60
.address_size 64
.visible .entry placid_test_round(.param .align 8 .b8 test[40])
{
  .reg .pred %more;
  .reg .b64 %flag, %count, %left, %mask, %most, %value, %address, %byte, %rounds;
  ld.param.u64 %flag, [test];
  ld.param.u64 %count, [test+8];
  ld.param.u64 %left, [test+16];
  ld.param.u64 %mask, [test+24];
  ld.param.u64 %most, [test+32];
  mov.u64 %value, 0;
BYTE:
  sub.u64 %left, %left, 1;
  add.u64 %address, %flag, %left;
  ld.global.u8 %byte, [%address];
  shl.b64 %value, %value, 8;
  or.b64 %value, %value, %byte;
  setp.ne.u64 %more, %left, 0;
  @%more bra BYTE;
  ld.global.u64 %rounds, [%count];
  add.u64 %rounds, %rounds, 1;
  st.global.u64 [%count], %rounds;
  and.b64 %value, %value, %mask;
  setp.ne.u64 %more, %value, 0;
  setp.lt.and.u64 %more, %rounds, %most, %more;
  selp.u64 %value, 1, 0, %more;
  st.global.u64 [%count+8], %value;
  ret;
}
)";
}

cuda_graphs::cuda_graphs(const entry_points& cu, const std::vector<std::atomic<context>>& contexts,
                         own_kernels& strided)
    : cu_(cu),
      contexts_(contexts),
      strided_(strided),
      rounds_(cu, &round_kernels_ptx, {"placid_test_round"}),
      conditions_(cu, &condition_ptx, {"placid_set_condition"}) {}

template <class Use>
result cuda_graphs::as_kernel(const graph_work& work, Use use) {
  const kernel_launch& given = work.kernel;
  kernel_node node{.grid = given.grid,
                   .block = given.block,
                   .shared_bytes = given.shared_bytes,
                   .arguments = given.arguments,
                   .kernel = given.function,
                   .where = contexts_[work.gpu]};
  if (work.type == graph_work::kind::kernel) return use(node);
  if (work.type == graph_work::kind::condition) {
    std::uint64_t loop = work.loop;
    const std::uint64_t* goes_on = work.goes_on;
    std::array<void*, 2> arguments{&loop, &goes_on};
    node.arguments = arguments.data();
    const result code = conditions_.find(0, &node.kernel);
    return code != result::success ? code : use(node);
  }
  strided_launch call = plan_strided_launch(work.shape, work.pattern);
  void* argument = &call.arguments;
  node.grid[0] = call.blocks;
  node.block[0] = call.threads;
  node.arguments = &argument;
  const result code = strided_.find(call.kernel, &node.kernel);
  return code != result::success ? code : use(node);
}

result cuda_graphs::add_loop(graph_handle graph, int gpu, graph_handle* body, std::uint64_t* loop) {
  if (cu_.create_condition == nullptr) return result::not_supported;
  result code = cu_.create_condition(loop, graph, contexts_[gpu], 1, condition_assign_default);
  if (code != result::success) return code;
  loop_node parameters{.condition = *loop, .where = contexts_[gpu]};
  node_handle node{};
  code = cu_.add_loop_node(&node, graph, nullptr, 0, &parameters);
  if (code == result::success) *body = *parameters.bodies;
  return code;
}

result cuda_graphs::add(graph_handle graph, std::span<const node_handle> after,
                        const graph_work& work, node_handle* node) {
  const node_handle* first = after.empty() ? nullptr : after.data();
  if (work.type == graph_work::kind::nothing)
    return cu_.add_empty_node(node, graph, first, after.size());
  if (work.type == graph_work::kind::child)
    return cu_.add_child_node(node, graph, first, after.size(), work.child);
  return as_kernel(work, [&](const kernel_node& kernel) {
    return cu_.add_kernel_node(node, graph, first, after.size(), &kernel);
  });
}

result cuda_graphs::update(executable_handle executable, node_handle node, const graph_work& work) {
  return as_kernel(work, [&](const kernel_node& kernel) {
    return cu_.update_kernel_node(executable, node, &kernel);
  });
}

bool cuda_graphs::can_nest(graph_handle graph) {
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

}  // namespace placid::detail::cuda
