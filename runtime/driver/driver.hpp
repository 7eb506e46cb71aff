// The one interface to GPUs, real or simulated. Pools, staging and ordering stay above it, so
// that tests without a GPU run the code that ships.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <placid/error.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/immovable.hpp"
#include "driver/passed_trials.hpp"
#include "driver/result.hpp"
#include "geometry/copy_shape.hpp"
#include "geometry/footprint.hpp"

struct CUstream_st;  // NOLINT(readability-identifier-naming): CUDA's name
struct CUevent_st;   // NOLINT(readability-identifier-naming): CUDA's name

namespace placid::detail {

using stream_handle = CUstream_st*;
using event_handle = CUevent_st*;
using context_handle = std::uintptr_t;
using pages_handle = unsigned long long;

/// The location of host memory. A location that is not negative is a GPU's ordinal.
inline constexpr int host_location = -1;
/// Where pages are created and granted, a location also names one of the host's NUMA nodes.
constexpr int location_of_node(int node) {
  return host_location - node;
}
constexpr int node_at(int location) {
  return host_location - location;
}

/// The version of CUDA from which Placid uses green contexts, and loops and early edges in graphs.
inline constexpr int version_with_graph_loops = 12050;
/// The version from which it maps pinned pages of the host.
inline constexpr int version_with_host_pages = 12060;

/// The most GPUs whose memory one GPU may share over PCIe.
inline constexpr int max_pcie_peers = 8;

/// CU_STREAM_CAPTURE_MODE_RELAXED, in which a thread may allocate and wait during a capture.
inline constexpr int capture_relaxed = 2;

/// The strides that driver::copy_rows takes are below this.
inline constexpr std::size_t copy_engine_stride_limit = std::size_t{1} << 31U;

/// The longest pattern that driver::fill takes.
inline constexpr std::size_t max_fill_pattern = 256;
/// The most shapes that one kernel copies or fills. A periodic halo in three dimensions has 26.
inline constexpr std::size_t max_joined_shapes = 27;
/// The same if any of them is listed.
inline constexpr std::size_t max_listed_shapes = 16;

enum class memory_kind : std::uint8_t { pageable, pinned, managed, device };

struct memory_info {
  memory_kind kind = memory_kind::pageable;
  int gpu = host_location;  // of device memory
};

/// What is behind one address.
struct address_info {
  memory_info backing;
  context_handle context = 0;
  // The same byte as each side sees it, or null if that side cannot.
  const std::byte* for_host = nullptr;
  const std::byte* for_device = nullptr;
  int user = host_location;  // for host memory that the CPU cannot touch: a GPU that can
};

struct stream_info {
  int gpu = host_location;  // stays so for a default stream on a thread with no context
  bool is_capturing = false;
};

struct link_info {
  bool reaches = true;  // the one GPU can address the other's memory
  bool is_pcie = false;
  int rank = 0;  // 0 for the fastest kind of link
};

struct gpu_info {
  std::string name;
  std::size_t memory = 0;
  std::vector<link_info> links{};  // to each GPU, by ordinal
  int multiprocessors = 0;
  std::string uuid{};
  int numa_node = 0;  // the host's nearest
  /// Whether the host may touch managed memory while it runs a kernel.
  bool has_concurrent_managed = true;
  /// The most shared memory that a block can have. The default is an H100's.
  std::size_t shared_bytes = 232'448;
};

/// A CUdevResource.
struct multiprocessor_set {
  std::array<unsigned, 24> opaque;
  unsigned count;
  std::array<unsigned, 11> more;
};

struct driver_info {
  std::vector<gpu_info> gpus;
  std::size_t page_bytes = 0;
  bool pins_host_pages = false;  // as the driver says; only a trial is proof
  bool simulated = false;
  int cuda_version = 0;  // such as 12050
  /// Whether the driver and every GPU can start a kernel before the last one has ended.
  bool starts_kernels_early = false;
};

/// CUDA runs `function`; the simulated driver runs `host_form`.
struct kernel_launch {
  void* function = nullptr;
  std::array<unsigned, 3> grid{1, 1, 1};
  std::array<unsigned, 3> block{1, 1, 1};
  void** arguments = nullptr;
  /// The arguments' sizes, in static memory. They are needed only to put it in a graph spec.
  std::span<const std::size_t> sizes{};
  unsigned shared_bytes = 0;
  /// It waits for the kernel before it by itself, so a graph may start it while that still runs.
  bool may_start_early = false;
  /// For a loop: where its body's captures are, if the arguments are put end to end.
  std::optional<std::size_t> captures_at{};
  /// `function` is a CUfunction, which belongs to one GPU, and not a CUkernel.
  bool is_for_one_gpu = false;

  /// Returns false if it failed. A fault drops it, and a loop in a graph repeats it.
  bool (*host_form)(void* context) = nullptr;
  /// If the launch succeeds, this is called once, after the last run of `host_form`.
  void (*release)(void* context) = nullptr;
  void* context = nullptr;
  std::span<const footprint> footprints{};

  void let_go() const {
    if (release != nullptr) release(context);
  }
};

/// A kernel that makes any number of copies. Its one argument is the address of `table`, once that
/// is in the GPU's memory.
struct tabled_copies {
  kernel_launch kernel;
  std::vector<std::byte> table;
};

class graph_driver;

/// A device_error that keeps the driver's code.
class driver_failure : public device_error {
public:
  driver_failure(const std::string& message, result failed)
      : error(message), device_error(message), code(failed) {}

  result code;
};

/// Each method is one CUDA call, or nearly, and any thread may make it. Those marked "in context"
/// act on the GPU that the calling thread has entered.
class driver : immovable {
public:
  virtual ~driver() = default;

  [[nodiscard]] const driver_info& info() const { return info_; }
  [[nodiscard]] passed_trials& trials() { return trials_; }
  [[nodiscard]] virtual std::string explain(result code) const { return name_of(code); }

  /// Throws out_of_memory or device_error, saying what could not be done, unless `code` is success.
  void check(result code, std::string_view action) const {
    if (code != result::success) raise(code, action);
  }

  // Primary contexts. Only a retained one can be entered.
  virtual result retain_context(int gpu) = 0;
  virtual result release_context(int gpu) = 0;
  /// Stores the previous context in `before`. Both calls are cheap if nothing changes.
  virtual result enter_context(int gpu, context_handle* before) = 0;
  virtual void restore_context(context_handle before) = 0;
  /// host_location if the thread has no context.
  virtual int current_gpu() = 0;

  // Green contexts, on a retained primary one. Their streams take its events and its work, and must
  // be destroyed first.
  virtual result split_multiprocessors(int gpu, int least,
                                       std::vector<multiprocessor_set>* sets) = 0;
  virtual result create_green(int gpu, const multiprocessor_set& set, context_handle* green) = 0;
  virtual result destroy_green(context_handle green) = 0;
  virtual result create_green_stream(context_handle green, stream_handle* order) = 0;

  // Virtual memory, in multiples of page_bytes. A mapping is a whole handle, and no location can
  // use it before a grant. Unmap only what the host has seen every user finish with.
  virtual result reserve(std::size_t bytes, std::byte** address) = 0;
  virtual result unreserve(std::byte* address, std::size_t bytes) = 0;
  virtual result create_pages(int location, std::size_t bytes, pages_handle* pages) = 0;
  virtual result release_pages(pages_handle pages) = 0;
  virtual result map(std::byte* address, std::size_t bytes, pages_handle pages) = 0;
  virtual result unmap(std::byte* address, std::size_t bytes) = 0;
  virtual result grant(std::byte* address, std::size_t bytes, std::span<const int> locations) = 0;
  /// Creates, maps and grants pages, which go back to the driver when they are unmapped. If it
  /// throws, saying that it could not do `action`, nothing has changed.
  void map_new_pages(std::byte* address, std::size_t bytes, int location,
                     std::span<const int> users, std::string_view action);

  // Plain memory, in context. Device memory is ordered on `order`, unless that is null.
  virtual result allocate(memory_kind kind, std::size_t bytes, stream_handle order,
                          std::byte** address) = 0;
  virtual result deallocate(memory_kind kind, std::byte* address, stream_handle order) = 0;
  virtual result free_memory(std::size_t* bytes) = 0;
  virtual result look_up(const std::byte* address, address_info* found) = 0;
  /// How copies must treat it. Host memory is pinned only if one copy can cover all of it, at this
  /// same address, and it counts as a GPU's if the CPU cannot touch it.
  virtual result inspect(const std::byte* address, std::size_t bytes, memory_info* found) = 0;
  /// For pinned memory: false if it is mapped pages that this GPU has not been granted.
  virtual bool is_open_to(const std::byte* address, int gpu) = 0;

  // Streams and events. Creation and destruction are in context.
  virtual result create_stream(bool urgent, stream_handle* order) = 0;
  virtual result destroy_stream(stream_handle order) = 0;
  /// In context: what a caller means by a null stream. The library's own work never goes there.
  virtual stream_handle default_stream() = 0;
  /// For a caller's stream, which may be null.
  virtual result look_up(stream_handle order, stream_info* found) = 0;
  virtual result create_event(event_handle* event) = 0;
  /// An event for elapsed(), which costs more to record.
  virtual result create_timer(event_handle* event) = 0;
  virtual result destroy_event(event_handle event) = 0;
  virtual result record(event_handle event, stream_handle order) = 0;
  virtual result wait(stream_handle order, event_handle event) = 0;
  virtual result query(event_handle event) = 0;
  /// Between two timers of one GPU that have both run. It is negative if `to` ran first.
  virtual result elapsed(event_handle from, event_handle to, double* seconds) = 0;
  virtual result synchronize(stream_handle order) = 0;

  // Work, in the stream's context. No operand is pageable.
  /// On a copy engine, and so not between the pages of two GPUs.
  virtual result copy(stream_handle order, std::byte* to, const std::byte* from,
                      std::size_t bytes) = 0;
  /// The exception: either operand may be pageable, and it returns when the bytes have arrived.
  virtual result copy_and_wait(stream_handle order, std::byte* to, const std::byte* from,
                               std::size_t bytes) = 0;
  /// One axis, with strides below 2 GiB and no unmapped gap, on a copy engine.
  virtual result copy_rows(stream_handle order, const copy_shape& shape) = 0;
  /// Up to max_joined_shapes or max_listed_shapes, by one kernel and in no particular order.
  virtual result copy_strided(stream_handle order, shape_list shapes) = 0;
  /// The same for more than max_joined_shapes, none of them listed. The caller launches the kernel.
  /// Simulated devices need none, since they run the host's form of a list of copies.
  virtual result describe_copies(shape_list /*shapes*/, tabled_copies* /*made*/) {
    return result::not_supported;
  }
  /// Repeats `pattern` along each run of the shapes' destinations, by one kernel.
  virtual result fill(stream_handle order, shape_list shapes,
                      std::span<const std::byte> pattern) = 0;
  virtual result launch(stream_handle order, const kernel_launch& kernel) = 0;
  /// Loads PTX whose kernel is called placid_kernel, for every GPU and for good.
  virtual result load_kernel(const std::string& ptx, void** kernel) = 0;
  /// Lets a kernel have at least this much dynamic shared memory on one GPU.
  virtual result allow_shared_memory(void* function, int gpu, unsigned bytes) = 0;
  /// Moves the pages of managed memory to a location. It changes no value.
  virtual result prefetch(stream_handle order, std::byte* address, std::size_t bytes,
                          int location) = 0;

  virtual graph_driver& graphs() = 0;
  /// Swaps the thread's CUstreamCaptureMode. No method here upsets a capture in any mode.
  virtual void exchange_capture_mode(int* /*mode*/) {}

  /// Tells the simulated driver which bytes the CPU is using, until the ticket is handed back.
  virtual std::uint64_t begin_host_access(std::span<const footprint> /*bytes*/) { return 0; }
  virtual void end_host_access(std::uint64_t /*ticket*/) {}

protected:
  explicit driver(driver_info info = {}) : info_(std::move(info)) {}

  driver_info info_;

private:
  [[noreturn]] void raise(result code, std::string_view action) const;

  passed_trials trials_;
};

}  // namespace placid::detail
