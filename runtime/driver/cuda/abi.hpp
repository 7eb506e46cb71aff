// The part of the CUDA driver's binary interface that Placid calls. It is declared here so that
// a library built without the toolkit still drives GPUs; a test compares it with cuda.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "driver/graph_driver.hpp"

namespace placid::detail::cuda {

using context = context_handle;
using address = const void*;  // CUdeviceptr, which is passed as a pointer is
using flags64 = unsigned long long;

enum class device_attribute : int {
  multiprocessors = 16,
  major_capability = 75,
  concurrent_managed = 89,
  most_shared_bytes = 97,
  virtual_memory = 102,
  host_numa_id = 134,
  host_virtual_memory = 141,
};

enum class pointer_attribute : int {
  owner = 1,
  memory_type = 2,
  device_pointer = 3,
  host_pointer = 4,
  is_managed = 8,
  device_ordinal = 9,
  range_start = 11,
  range_size = 12,
};

inline constexpr int location_device = 1;
inline constexpr int device_cpu = -1;
inline constexpr int location_host_numa = 3;
inline constexpr int allocation_pinned = 1;
inline constexpr int access_read_write = 3;
inline constexpr unsigned memory_type_host = 1;
inline constexpr unsigned memory_type_device = 2;
inline constexpr unsigned memory_type_unified = 4;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_disable_timing = 2;
inline constexpr unsigned host_alloc_portable_mapped = 3;
inline constexpr unsigned attach_global = 1;
inline constexpr int link_performance_rank = 1;
inline constexpr int link_native_atomics = 3;
inline constexpr int most_dynamic_shared_bytes = 8;
inline constexpr int resource_multiprocessors = 1;
inline constexpr unsigned green_default_stream = 1;
inline constexpr flags64 lookup_legacy_stream = 1;
inline constexpr flags64 instantiate_auto_free = 1;
inline constexpr flags64 instantiate_node_priority = 8;
inline constexpr int launch_priority = 8;
inline constexpr int most_urgent = -100;  // the driver clamps it
inline constexpr std::uintptr_t stream_legacy = 1;
inline constexpr std::uintptr_t stream_per_thread = 2;
inline constexpr unsigned condition_assign_default = 1;
inline constexpr int condition_while = 1;

enum class node_type : int { kernel = 0, copy = 1, set = 2, empty = 5, conditional = 13 };

struct location {
  int type;
  int id;
};

struct allocation_properties {
  int type = allocation_pinned;
  int handle_types = 0;
  location where{};
  void* win32_attributes = nullptr;
  std::array<unsigned char, 8> flags{};
};

struct access_description {
  location where;
  int rights;
};

struct copy_2d {
  struct side {
    std::size_t x = 0;
    std::size_t y = 0;
    unsigned memory_type = memory_type_unified;
    void* host = nullptr;
    address device = nullptr;
    void* array = nullptr;
    std::size_t pitch = 0;
  };

  side from;
  side to;
  std::size_t width;
  std::size_t height;
};

struct kernel_node {
  void* function = nullptr;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** arguments;
  void** extra = nullptr;
  void* kernel;
  context where;
};

/// An edge whose second kernel may start once the first has said so.
struct early_edge {
  unsigned char from_port = 1;
  unsigned char to_port = 0;
  unsigned char type = 1;
  std::array<unsigned char, 5> reserved{};
};

struct alignas(8) launch_attribute {
  int value;
  std::array<char, 60> rest{};
};

struct loop_node {
  node_type type = node_type::conditional;
  std::array<int, 3> reserved{};
  std::uint64_t condition;
  int kind = condition_while;
  unsigned body_count = 1;
  graph_handle* bodies = nullptr;
  context where;
  std::array<long long, 26> more{};
};

/// The driver's shared library, which is never closed: it keeps threads and exit handlers.
class driver_library {
public:
  /// Throws device_error naming the cause, as find() does.
  explicit driver_library(const std::string& path);
  /// The entry point that has the prototype of that version of CUDA.
  [[nodiscard]] void* find(const char* name, int version) const;

private:
  result (*look_up_)(const char*, void**, int, flags64, int*);
};

/// One entry point. It is null unless it `exists`.
template <class... Arguments>
struct call {
  call(const driver_library& library, const char* name, int version, bool exists = true)
      : function(exists ? reinterpret_cast<decltype(function)>(library.find(name, version))
                        : nullptr) {}
  result operator()(Arguments... arguments) const { return function(arguments...); }
  result (*function)(Arguments...);
};

struct entry_points {
  using size = std::size_t;
  /// Opens the library and initialises CUDA, as no newer than `most_version` unless that is 0.
  /// Throws device_error naming the cause.
  entry_points(const std::string& path, int most_version);

  driver_library library;
  int version;
  bool newer = version >= version_with_graph_loops;

  call<unsigned> init{library, "cuInit", 2000};
  call<int*> device_count{library, "cuDeviceGetCount", 2000};
  call<char*, int, int> device_name{library, "cuDeviceGetName", 2000};
  call<char*, int> device_uuid{library, "cuDeviceGetUuid", 11040};
  call<size*, int> device_memory{library, "cuDeviceTotalMem", 3020};
  call<int*, device_attribute, int> get_attribute{library, "cuDeviceGetAttribute", 2000};
  call<int*, int, int> can_access_peer{library, "cuDeviceCanAccessPeer", 4000};
  call<int*, int, int, int> link_attribute{library, "cuDeviceGetP2PAttribute", 8000};
  call<context*, int> retain_primary{library, "cuDevicePrimaryCtxRetain", 7000};
  call<int> release_primary{library, "cuDevicePrimaryCtxRelease", 11000};
  call<int, unsigned*, int*> primary_state{library, "cuDevicePrimaryCtxGetState", 7000};
  call<context*> current_context{library, "cuCtxGetCurrent", 4000};
  call<context> set_context{library, "cuCtxSetCurrent", 4000};
  call<int*> context_device{library, "cuCtxGetDevice", 2000};

  call<int, multiprocessor_set*, int> device_resource{library, "cuDeviceGetDevResource", 12040,
                                                      newer};
  call<multiprocessor_set*, unsigned*, const multiprocessor_set*, multiprocessor_set*, unsigned,
       unsigned>
      split_resource{library, "cuDevSmResourceSplitByCount", 12040, newer};
  call<void**, const multiprocessor_set*, unsigned> describe_resources{
      library, "cuDevResourceGenerateDesc", 12040, newer};
  call<context*, void*, int, unsigned> create_green{library, "cuGreenCtxCreate", 12040, newer};
  call<context> destroy_green{library, "cuGreenCtxDestroy", 12040, newer};
  call<stream_handle*, context, unsigned, int> create_green_stream{
      library, "cuGreenCtxStreamCreate", 12050, newer};

  call<size*, const allocation_properties*, int> granularity{
      library, "cuMemGetAllocationGranularity", 10020};
  call<std::byte**, size, size, address, flags64> reserve{library, "cuMemAddressReserve", 10020};
  call<address, size> unreserve{library, "cuMemAddressFree", 10020};
  call<pages_handle*, size, const allocation_properties*, flags64> create_pages{
      library, "cuMemCreate", 10020};
  call<pages_handle> release_pages{library, "cuMemRelease", 10020};
  call<address, size, size, pages_handle, flags64> map{library, "cuMemMap", 10020};
  call<address, size> unmap{library, "cuMemUnmap", 10020};
  call<address, size, const access_description*, size> set_access{library, "cuMemSetAccess", 10020};
  call<flags64*, const location*, address> get_access{library, "cuMemGetAccess", 10020};
  call<pages_handle*, address> retain_pages{library, "cuMemRetainAllocationHandle", 11000};
  call<allocation_properties*, pages_handle> page_properties{
      library, "cuMemGetAllocationPropertiesFromHandle", 10020};

  call<std::byte**, size> allocate{library, "cuMemAlloc", 3020};
  call<std::byte**, size, stream_handle> allocate_async{library, "cuMemAllocAsync", 11020};
  call<std::byte**, size, unsigned> allocate_pinned{library, "cuMemHostAlloc", 2020};
  call<std::byte**, size, unsigned> allocate_managed{library, "cuMemAllocManaged", 6000};
  call<address> free{library, "cuMemFree", 3020};
  call<address, stream_handle> free_async{library, "cuMemFreeAsync", 11020};
  call<address> free_pinned{library, "cuMemFreeHost", 2000};
  call<size*, size*> free_memory{library, "cuMemGetInfo", 3020};
  call<unsigned, const pointer_attribute*, void**, address> pointer_attributes{
      library, "cuPointerGetAttributes", 7000};

  call<stream_handle*, unsigned, int> create_stream{library, "cuStreamCreateWithPriority", 5050};
  call<stream_handle> destroy_stream{library, "cuStreamDestroy", 4000};
  call<stream_handle> synchronize{library, "cuStreamSynchronize", 2000};
  call<stream_handle, context*> stream_context{library, "cuStreamGetCtx", 9020};
  call<stream_handle, int*> capture_status{library, "cuStreamIsCapturing", 10000};
  call<int*> exchange_capture_mode{library, "cuThreadExchangeStreamCaptureMode", 10010};
  call<stream_handle, event_handle, unsigned> wait_event{library, "cuStreamWaitEvent", 3020};
  call<event_handle*, unsigned> create_event{library, "cuEventCreate", 2000};
  call<event_handle> destroy_event{library, "cuEventDestroy", 4000};
  call<event_handle, stream_handle> record_event{library, "cuEventRecord", 2000};
  call<event_handle> query_event{library, "cuEventQuery", 2000};
  call<float*, event_handle, event_handle> elapsed_time{library, "cuEventElapsedTime", 2000};

  call<address, address, size, stream_handle> copy{library, "cuMemcpyAsync", 4000};

  call<const copy_2d*, stream_handle> copy_rows{library, "cuMemcpy2DAsync", 3020};
  call<address, size, int, stream_handle> prefetch{library, "cuMemPrefetchAsync", 8000};
  call<void**, const void*, void*, void**, unsigned, void*, void**, unsigned> load_library{
      library, "cuLibraryLoadData", 12000};
  call<void**, void*, const char*> library_kernel{library, "cuLibraryGetKernel", 12000};
  call<int*, int, void*, int> kernel_attribute{library, "cuKernelGetAttribute", 12000};
  call<int, int, void*, int> set_kernel_attribute{library, "cuKernelSetAttribute", 12000};
  call<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, stream_handle,
       void**, void**>
      launch{library, "cuLaunchKernel", 4000};

  call<graph_handle*, unsigned> create_graph{library, "cuGraphCreate", 10000};
  call<graph_handle> destroy_graph{library, "cuGraphDestroy", 10000};
  call<node_handle*, graph_handle, const node_handle*, size> add_empty_node{
      library, "cuGraphAddEmptyNode", 10000};
  call<node_handle*, graph_handle, const node_handle*, size, const kernel_node*> add_kernel_node{
      library, "cuGraphAddKernelNode", 12000};
  call<node_handle, int, const launch_attribute*> set_node_attribute{
      library, "cuGraphKernelNodeSetAttribute", 11000};
  call<node_handle*, graph_handle, const node_handle*, size, graph_handle> add_child_node{
      library, "cuGraphAddChildGraphNode", 10000};
  call<graph_handle, const node_handle*, const node_handle*, const early_edge*, size> add_edges{
      library, "cuGraphAddDependencies", 12030, newer};
  call<graph_handle, node_handle*, size*> graph_nodes{library, "cuGraphGetNodes", 10000};
  call<node_handle, node_type*> type_of_node{library, "cuGraphNodeGetType", 10000};
  call<executable_handle*, graph_handle, flags64> instantiate{library,
                                                              "cuGraphInstantiateWithFlags", 11040};
  call<executable_handle, node_handle, const kernel_node*> update_kernel_node{
      library, "cuGraphExecKernelNodeSetParams", 12000};
  call<executable_handle, stream_handle> launch_graph{library, "cuGraphLaunch", 10000};
  call<executable_handle> destroy_executable{library, "cuGraphExecDestroy", 10000};
  call<stream_handle, int> begin_capture{library, "cuStreamBeginCapture", 10010};
  call<stream_handle, graph_handle*> end_capture{library, "cuStreamEndCapture", 10000};

  call<std::uint64_t*, graph_handle, context, unsigned, unsigned> create_condition{
      library, "cuGraphConditionalHandleCreate", 12030, newer};
  call<node_handle*, graph_handle, const node_handle*, size, loop_node*> add_loop_node{
      library, "cuGraphAddNode", 12020, newer};

private:
  [[nodiscard]] int read_version(int most) const;
};

}  // namespace placid::detail::cuda
