// Reads the GPUs' attributes and links, which needs no context.
#include "driver/cuda/cuda_hardware.hpp"

#include <algorithm>
#include <placid/error.hpp>

#include "base/text.hpp"

namespace placid::detail::cuda {

namespace {

/// From here on, the driver says whether it has host pages. Before, only a trial tells.
constexpr int version_with_host_attribute = 12090;

void check_query(result code, std::string_view action) {
  if (code != result::success)
    throw device_error(concat("could not ", action, ": ", name_of(code)));
}

link_info describe_link(const entry_points& cu, int gpu, int other) {
  if (gpu == other) return {};
  int reaches = 0;
  check_query(cu.can_access_peer(&reaches, gpu, other), "read the peer links");
  if (reaches == 0) return {.reaches = false};
  int rank = 0;
  int has_atomics = 0;  // which only NVLink carries
  check_query(cu.link_attribute(&rank, link_performance_rank, gpu, other), "rank the peer links");
  check_query(cu.link_attribute(&has_atomics, link_native_atomics, gpu, other), "read a peer link");
  return {.is_pcie = has_atomics == 0, .rank = rank};
}

gpu_info describe_gpu(const entry_points& cu, int gpu, int count) {
  using enum device_attribute;
  std::array<char, 256> name{};
  check_query(cu.device_name(name.data(), name.size() - 1, gpu), "read a GPU's name");
  gpu_info described{
      .name = name.data(),
      .multiprocessors = attribute_of(cu, multiprocessors, gpu),
      .uuid = std::string(16, 0),
      .numa_node = std::max(attribute_of(cu, host_numa_id, gpu), 0),
      .has_concurrent_managed = attribute_of(cu, concurrent_managed, gpu) != 0,
      .shared_bytes = static_cast<std::size_t>(attribute_of(cu, most_shared_bytes, gpu))};
  if (attribute_of(cu, virtual_memory, gpu) == 0) {
    throw device_error(concat("GPU ", gpu, " (", described.name, ") has no virtual memory ",
                              "management; hide it with CUDA_VISIBLE_DEVICES"));
  }
  check_query(cu.device_memory(&described.memory, gpu), "read a GPU's memory size");
  check_query(cu.device_uuid(described.uuid.data(), gpu), "read a GPU's UUID");
  for (int other = 0; other < count; ++other)
    described.links.push_back(describe_link(cu, gpu, other));
  return described;
}

/// Raises `page` to the least size of pages at a location.
result fit_page(const entry_points& cu, int where, std::size_t& page) {
  const allocation_properties properties{.where = locate(where)};
  std::size_t least = 0;
  const result code = cu.granularity(&least, &properties, 0);
  page = std::max(page, least);
  return code;
}

}  // namespace

int attribute_of(const entry_points& cu, device_attribute which, int gpu) {
  int value = 0;
  return cu.get_attribute(&value, which, gpu) == result::success ? value : 0;
}

location locate(int where) {
  return where < 0 ? location{location_host_numa, node_at(where)}
                   : location{location_device, where};
}

driver_info describe_hardware(const entry_points& cu) {
  int count = 0;
  check_query(cu.device_count(&count), "count the GPUs");
  if (count == 0) throw device_error("the CUDA driver sees no GPU");
  driver_info info{.gpus = {},
                   .pins_host_pages = cu.version >= version_with_host_pages,
                   .cuda_version = cu.version};
  for (int gpu = 0; gpu < count; ++gpu) {
    info.gpus.push_back(describe_gpu(cu, gpu, count));
    check_query(fit_page(cu, gpu, info.page_bytes), "read the page size");
    info.pins_host_pages &= cu.version < version_with_host_attribute ||
                            attribute_of(cu, device_attribute::host_virtual_memory, gpu) != 0;
  }
  info.pins_host_pages =
      info.pins_host_pages && fit_page(cu, location_of_node(info.gpus.front().numa_node),
                                       info.page_bytes) == result::success;
  return info;
}

}  // namespace placid::detail::cuda
