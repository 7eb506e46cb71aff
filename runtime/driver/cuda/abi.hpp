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
inline constexpr int resource_multiprocessors = 1;
inline constexpr unsigned green_default_stream = 1;
inline constexpr flags64 lookup_legacy_stream = 1;
inline constexpr flags64 instantiate_auto_free = 1;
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

/// Entry points, each at the version of its prototype: loader.cpp pairs them with their names.
struct entry_points {
  template <class... Arguments>
  using call = result (*)(Arguments...);
  using size = std::size_t;

  int version = 0;

  call<unsigned> init;
  call<int*> device_count;
  call<char*, int, int> device_name;
  call<size*, int> device_memory;
  call<int*, device_attribute, int> get_attribute;
  call<int*, int, int> can_access_peer;
  call<int*, int, int, int> link_attribute;
  call<context*, int> retain_primary;
  call<int> release_primary;
  call<int, unsigned*, int*> primary_state;
  call<context*> current_context;
  call<context> set_context;
  call<int*> context_device;

  // Null before CUDA 12.5.
  call<int, multiprocessor_set*, int> device_resource;
  call<multiprocessor_set*, unsigned*, const multiprocessor_set*, multiprocessor_set*, unsigned,
       unsigned>
      split_resource;
  call<void**, const multiprocessor_set*, unsigned> describe_resources;
  call<context*, void*, int, unsigned> create_green;
  call<context> destroy_green;
  call<stream_handle*, context, unsigned, int> create_green_stream;

  call<size*, const allocation_properties*, int> granularity;
  call<std::byte**, size, size, address, flags64> reserve;
  call<address, size> unreserve;
  call<pages_handle*, size, const allocation_properties*, flags64> create_pages;
  call<pages_handle> release_pages;
  call<address, size, size, pages_handle, flags64> map;
  call<address, size> unmap;
  call<address, size, const access_description*, size> set_access;
  call<flags64*, const location*, address> get_access;
  call<pages_handle*, address> retain_pages;
  call<allocation_properties*, pages_handle> page_properties;

  call<std::byte**, size> allocate;
  call<std::byte**, size, stream_handle> allocate_async;
  call<std::byte**, size, unsigned> allocate_pinned;
  call<std::byte**, size, unsigned> allocate_managed;
  call<address> free;
  call<address, stream_handle> free_async;
  call<address> free_pinned;
  call<size*, size*> free_memory;
  call<unsigned, const pointer_attribute*, void**, address> pointer_attributes;

  call<stream_handle*, unsigned, int> create_stream;
  call<stream_handle> destroy_stream;
  call<stream_handle> synchronize;
  call<stream_handle, context*> stream_context;
  call<stream_handle, int*> capture_status;
  call<int*> exchange_capture_mode;
  call<stream_handle, event_handle, unsigned> wait_event;
  call<event_handle*, unsigned> create_event;
  call<event_handle> destroy_event;
  call<event_handle, stream_handle> record_event;
  call<event_handle> query_event;
  call<float*, event_handle, event_handle> elapsed_time;

  call<address, address, size, stream_handle> copy;
  call<address, context, address, context, size, stream_handle> copy_peer;
  call<const copy_2d*, stream_handle> copy_rows;
  call<address, size, int, stream_handle> prefetch;
  call<void**, const void*, void*, void**, unsigned, void*, void**, unsigned> load_library;
  call<void**, void*, const char*> library_kernel;
  call<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, stream_handle,
       void**, void**>
      launch;

  call<graph_handle*, unsigned> create_graph;
  call<graph_handle> destroy_graph;
  call<node_handle*, graph_handle, const node_handle*, size> add_empty_node;
  call<node_handle*, graph_handle, const node_handle*, size, const kernel_node*> add_kernel_node;
  call<node_handle*, graph_handle, const node_handle*, size, graph_handle> add_child_node;
  call<graph_handle, node_handle*, size*> graph_nodes;
  call<node_handle, node_type*> type_of_node;
  call<executable_handle*, graph_handle, flags64> instantiate;
  call<executable_handle, node_handle, const kernel_node*> update_kernel_node;
  call<executable_handle, stream_handle> launch_graph;
  call<executable_handle> destroy_executable;
  call<stream_handle, int> begin_capture;
  call<stream_handle, graph_handle*> end_capture;

  // Null before CUDA 12.5.
  call<std::uint64_t*, graph_handle, context, unsigned, unsigned> create_condition;
  call<node_handle*, graph_handle, const node_handle*, size, loop_node*> add_loop_node;
};

/// Opens the driver library and initialises CUDA. Throws device_error naming the cause.
entry_points load_entry_points(const std::string& library);

}  // namespace placid::detail::cuda
