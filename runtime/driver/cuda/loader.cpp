// Finds the CUDA driver at run time.
#include <dlfcn.h>

#include <placid/error.hpp>

#include "base/text.hpp"
#include "driver/cuda/abi.hpp"

namespace placid::detail::cuda {

entry_points load_entry_points(const std::string& library) {
  // Never closed: the driver keeps threads and exit handlers of its own.
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr)
    throw device_error(concat("the CUDA driver could not be loaded: ", dlerror()));
  // Plain exports such as cuMemAlloc have the oldest prototypes, so all else goes through this.
  const auto look_up =
      reinterpret_cast<entry_points::call<const char*, void**, int, flags64, int*>>(
          dlsym(handle, "cuGetProcAddress_v2"));
  if (look_up == nullptr) throw device_error("the CUDA driver is older than CUDA 12.0");

  const auto bind = [&]<class Entry>(Entry& entry, const char* name, int version) {
    void* found = nullptr;
    int status = 0;
    const result code = look_up(name, &found, version, lookup_legacy_stream, &status);
    if (code != result::success)
      throw device_error(concat("the CUDA driver is unusable: ", name_of(code)));
    if (found == nullptr) throw device_error(concat("the CUDA driver lacks ", name));
    entry = reinterpret_cast<Entry>(found);
  };

  entry_points cu{};
  bind(cu.init, "cuInit", 2000);
  bind(cu.device_count, "cuDeviceGetCount", 2000);
  bind(cu.device_name, "cuDeviceGetName", 2000);
  bind(cu.device_memory, "cuDeviceTotalMem", 3020);
  bind(cu.get_attribute, "cuDeviceGetAttribute", 2000);
  bind(cu.can_access_peer, "cuDeviceCanAccessPeer", 4000);
  bind(cu.link_attribute, "cuDeviceGetP2PAttribute", 8000);
  bind(cu.retain_primary, "cuDevicePrimaryCtxRetain", 7000);
  bind(cu.release_primary, "cuDevicePrimaryCtxRelease", 11000);
  bind(cu.primary_state, "cuDevicePrimaryCtxGetState", 7000);
  bind(cu.current_context, "cuCtxGetCurrent", 4000);
  bind(cu.set_context, "cuCtxSetCurrent", 4000);
  bind(cu.context_device, "cuCtxGetDevice", 2000);
  bind(cu.granularity, "cuMemGetAllocationGranularity", 10020);
  bind(cu.reserve, "cuMemAddressReserve", 10020);
  bind(cu.unreserve, "cuMemAddressFree", 10020);
  bind(cu.create_pages, "cuMemCreate", 10020);
  bind(cu.release_pages, "cuMemRelease", 10020);
  bind(cu.map, "cuMemMap", 10020);
  bind(cu.unmap, "cuMemUnmap", 10020);
  bind(cu.set_access, "cuMemSetAccess", 10020);
  bind(cu.get_access, "cuMemGetAccess", 10020);
  bind(cu.retain_pages, "cuMemRetainAllocationHandle", 11000);
  bind(cu.page_properties, "cuMemGetAllocationPropertiesFromHandle", 10020);
  bind(cu.allocate, "cuMemAlloc", 3020);
  bind(cu.allocate_async, "cuMemAllocAsync", 11020);
  bind(cu.allocate_pinned, "cuMemHostAlloc", 2020);
  bind(cu.allocate_managed, "cuMemAllocManaged", 6000);
  bind(cu.free, "cuMemFree", 3020);
  bind(cu.free_async, "cuMemFreeAsync", 11020);
  bind(cu.free_pinned, "cuMemFreeHost", 2000);
  bind(cu.free_memory, "cuMemGetInfo", 3020);
  bind(cu.pointer_attributes, "cuPointerGetAttributes", 7000);
  bind(cu.create_stream, "cuStreamCreateWithPriority", 5050);
  bind(cu.destroy_stream, "cuStreamDestroy", 4000);
  bind(cu.synchronize, "cuStreamSynchronize", 2000);
  bind(cu.stream_context, "cuStreamGetCtx", 9020);
  bind(cu.capture_status, "cuStreamIsCapturing", 10000);
  bind(cu.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode", 10010);
  bind(cu.wait_event, "cuStreamWaitEvent", 3020);
  bind(cu.create_event, "cuEventCreate", 2000);
  bind(cu.destroy_event, "cuEventDestroy", 4000);
  bind(cu.record_event, "cuEventRecord", 2000);
  bind(cu.query_event, "cuEventQuery", 2000);
  bind(cu.elapsed_time, "cuEventElapsedTime", 2000);
  bind(cu.copy, "cuMemcpyAsync", 4000);
  bind(cu.copy_peer, "cuMemcpyPeerAsync", 4000);
  bind(cu.copy_rows, "cuMemcpy2DAsync", 3020);
  bind(cu.prefetch, "cuMemPrefetchAsync", 8000);
  bind(cu.load_library, "cuLibraryLoadData", 12000);
  bind(cu.library_kernel, "cuLibraryGetKernel", 12000);
  bind(cu.launch, "cuLaunchKernel", 4000);
  bind(cu.create_graph, "cuGraphCreate", 10000);
  bind(cu.destroy_graph, "cuGraphDestroy", 10000);
  bind(cu.add_empty_node, "cuGraphAddEmptyNode", 10000);
  bind(cu.add_kernel_node, "cuGraphAddKernelNode", 12000);
  bind(cu.add_child_node, "cuGraphAddChildGraphNode", 10000);
  bind(cu.graph_nodes, "cuGraphGetNodes", 10000);
  bind(cu.type_of_node, "cuGraphNodeGetType", 10000);
  bind(cu.instantiate, "cuGraphInstantiateWithFlags", 11040);
  bind(cu.update_kernel_node, "cuGraphExecKernelNodeSetParams", 12000);
  bind(cu.launch_graph, "cuGraphLaunch", 10000);
  bind(cu.destroy_executable, "cuGraphExecDestroy", 10000);
  bind(cu.begin_capture, "cuStreamBeginCapture", 10010);
  bind(cu.end_capture, "cuStreamEndCapture", 10000);

  entry_points::call<int*> driver_version = nullptr;
  bind(driver_version, "cuDriverGetVersion", 2020);
  if (driver_version(&cu.version) == result::success && cu.version >= 12050) {
    bind(cu.device_resource, "cuDeviceGetDevResource", 12040);
    bind(cu.split_resource, "cuDevSmResourceSplitByCount", 12040);
    bind(cu.describe_resources, "cuDevResourceGenerateDesc", 12040);
    bind(cu.create_green, "cuGreenCtxCreate", 12040);
    bind(cu.destroy_green, "cuGreenCtxDestroy", 12040);
    bind(cu.create_green_stream, "cuGreenCtxStreamCreate", 12050);
    bind(cu.create_condition, "cuGraphConditionalHandleCreate", 12030);
    bind(cu.add_loop_node, "cuGraphAddNode", 12020);
  }

  if (const result code = cu.init(0); code != result::success)
    throw device_error(concat("the CUDA driver did not start: ", name_of(code)));
  return cu;
}

}  // namespace placid::detail::cuda
