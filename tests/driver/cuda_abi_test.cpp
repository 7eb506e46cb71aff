// The driver's interface as Placid declares it, against the toolkit's header and stub library.
#include <cuda.h>

#include "driver/cuda/abi.hpp"
#include "driver/cuda/cuda_driver.hpp"
#include "support/machines.hpp"

namespace placid::detail::cuda {
namespace {

template <class Ours, class Theirs>
constexpr bool same(Ours ours, Theirs theirs) {
  return static_cast<long>(ours) == static_cast<long>(theirs);
}

static_assert(same(device_attribute::virtual_memory,
                   CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED));
static_assert(same(device_attribute::host_numa_id, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID));
#if CUDA_VERSION >= 13000
static_assert(same(device_attribute::host_virtual_memory,
                   CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED));
#endif
static_assert(same(pointer_attribute::memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE));
static_assert(same(pointer_attribute::device_pointer, CU_POINTER_ATTRIBUTE_DEVICE_POINTER));
static_assert(same(pointer_attribute::host_pointer, CU_POINTER_ATTRIBUTE_HOST_POINTER));
static_assert(same(pointer_attribute::owner, CU_POINTER_ATTRIBUTE_CONTEXT));
static_assert(same(result::capture_unjoined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED));
static_assert(same(pointer_attribute::is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED));
static_assert(same(pointer_attribute::device_ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL));
static_assert(same(pointer_attribute::range_start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR));
static_assert(same(pointer_attribute::range_size, CU_POINTER_ATTRIBUTE_RANGE_SIZE));
static_assert(same(location_device, CU_MEM_LOCATION_TYPE_DEVICE));
static_assert(same(device_cpu, CU_DEVICE_CPU));
static_assert(same(location_host_numa, CU_MEM_LOCATION_TYPE_HOST_NUMA));
static_assert(same(allocation_pinned, CU_MEM_ALLOCATION_TYPE_PINNED));
static_assert(same(access_read_write, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
static_assert(same(memory_type_host, CU_MEMORYTYPE_HOST));
static_assert(same(memory_type_device, CU_MEMORYTYPE_DEVICE));
static_assert(same(memory_type_unified, CU_MEMORYTYPE_UNIFIED));
static_assert(same(stream_non_blocking, CU_STREAM_NON_BLOCKING));
static_assert(same(event_disable_timing, CU_EVENT_DISABLE_TIMING));
static_assert(same(host_alloc_portable_mapped,
                   CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
static_assert(same(attach_global, CU_MEM_ATTACH_GLOBAL));
static_assert(same(lookup_legacy_stream, CU_GET_PROC_ADDRESS_LEGACY_STREAM));
static_assert(same(device_attribute::multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
static_assert(same(device_attribute::most_shared_bytes,
                   CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
static_assert(same(device_attribute::concurrent_managed,
                   CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS));
static_assert(same(link_native_atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED));
static_assert(same(most_dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
static_assert(same(result::too_many_peers, CUDA_ERROR_TOO_MANY_PEERS));
static_assert(same(result::unsupported_ptx, CUDA_ERROR_UNSUPPORTED_PTX_VERSION));
static_assert(same(link_performance_rank, CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK));
#if CUDA_VERSION >= 12050
static_assert(same(resource_multiprocessors, CU_DEV_RESOURCE_TYPE_SM));
static_assert(same(green_default_stream, CU_GREEN_CTX_DEFAULT_STREAM));
static_assert(sizeof(multiprocessor_set) == sizeof(CUdevResource));
static_assert(offsetof(multiprocessor_set, count) == offsetof(CUdevResource, sm.smCount));
#endif
static_assert(same(result::not_ready, CUDA_ERROR_NOT_READY));
static_assert(same(result::not_supported, CUDA_ERROR_NOT_SUPPORTED));
static_assert(sizeof(allocation_properties) == sizeof(CUmemAllocationProp));
static_assert(offsetof(allocation_properties, where) == offsetof(CUmemAllocationProp, location));
static_assert(sizeof(access_description) == sizeof(CUmemAccessDesc));
static_assert(sizeof(copy_2d) == sizeof(CUDA_MEMCPY2D));
static_assert(offsetof(copy_2d, from.device) == offsetof(CUDA_MEMCPY2D, srcDevice));
static_assert(offsetof(copy_2d, to.memory_type) == offsetof(CUDA_MEMCPY2D, dstMemoryType));
static_assert(offsetof(copy_2d, to.pitch) == offsetof(CUDA_MEMCPY2D, dstPitch));
static_assert(same(instantiate_auto_free, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
static_assert(same(instantiate_node_priority, CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY));
static_assert(same(launch_priority, CU_LAUNCH_ATTRIBUTE_PRIORITY));
static_assert(sizeof(launch_attribute) == sizeof(CUlaunchAttributeValue));
static_assert(same(capture_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED));
static_assert(same(node_type::kernel, CU_GRAPH_NODE_TYPE_KERNEL));
static_assert(same(node_type::copy, CU_GRAPH_NODE_TYPE_MEMCPY));
static_assert(same(node_type::set, CU_GRAPH_NODE_TYPE_MEMSET));
static_assert(same(node_type::empty, CU_GRAPH_NODE_TYPE_EMPTY));
static_assert(sizeof(kernel_node) == sizeof(CUDA_KERNEL_NODE_PARAMS));
static_assert(offsetof(kernel_node, arguments) == offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
static_assert(offsetof(kernel_node, kernel) == offsetof(CUDA_KERNEL_NODE_PARAMS, kern));
#if CUDA_VERSION >= 12050
static_assert(same(node_type::conditional, CU_GRAPH_NODE_TYPE_CONDITIONAL));
static_assert(same(condition_while, CU_GRAPH_COND_TYPE_WHILE));
static_assert(same(condition_assign_default, CU_GRAPH_COND_ASSIGN_DEFAULT));
static_assert(same(device_attribute::major_capability,
                   CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
static_assert(sizeof(early_edge) == sizeof(CUgraphEdgeData));
static_assert(offsetof(early_edge, type) == offsetof(CUgraphEdgeData, type));
static_assert(same(early_edge{}.from_port, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC));
static_assert(same(early_edge{}.type, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC));
static_assert(sizeof(loop_node) == sizeof(CUgraphNodeParams));
static_assert(offsetof(loop_node, bodies) == offsetof(CUgraphNodeParams, conditional.phGraph_out));
static_assert(offsetof(loop_node, where) == offsetof(CUgraphNodeParams, conditional.ctx));
#endif

TEST(cuda_loader, tells_a_missing_library_an_old_one_and_the_stub_apart) {
  using testing::throws;
  EXPECT_THAT([] { load_cuda_driver("libno-such-driver.so"); },
              throws<device_error>("could not be loaded", "libno-such-driver.so"));
  EXPECT_THAT([] { load_cuda_driver("libm.so.6"); }, throws<device_error>("older than CUDA 12"));
}

TEST(cuda_loader, names_the_toolkits_stub) {
  // In a process of its own: the stub has the real driver's name, and would answer for it later.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto load = [] {
    try {
      load_cuda_driver(CUDA_STUB);
    } catch (const device_error& problem) {
      std::cerr << problem.what();
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(load(), ::testing::ExitedWithCode(0), "STUB_LIBRARY");
}

}  // namespace
}  // namespace placid::detail::cuda
