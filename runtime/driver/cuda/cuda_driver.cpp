// The driver interface, on CUDA.
#include "driver/cuda/cuda_driver.hpp"

#include <atomic>
#include <bit>
#include <limits>
#include <map>
#include <mutex>
#include <vector>

#include "driver/cuda/cuda_graphs.hpp"
#include "driver/cuda/cuda_hardware.hpp"
#include "driver/cuda/cuda_lookups.hpp"
#include "driver/cuda/own_kernels.hpp"
#include "driver/cuda/strided_kernels.hpp"
#include "driver/scopes.hpp"

namespace placid::detail {

namespace {

class cuda_driver final : public driver {
public:
  cuda_driver(const std::string& library, int most_version) : cu_(library, most_version) {
    info_ = cuda::describe_hardware(cu_);
    contexts_ = std::vector<std::atomic<cuda::context>>(info_.gpus.size());
    int oldest = std::numeric_limits<int>::max();
    for (int gpu = 0; gpu < std::ssize(contexts_); ++gpu)
      oldest =
          std::min(oldest, cuda::attribute_of(cu_, cuda::device_attribute::major_capability, gpu));
    info_.starts_kernels_early = kernels_.may_start_early = cu_.newer && oldest >= 9;
  }

  result retain_context(int gpu) override {
    cuda::context retained = 0;
    const result code = cu_.retain_primary(&retained, gpu);
    if (code == result::success) contexts_[gpu] = retained;
    return code;
  }
  result release_context(int gpu) override { return cu_.release_primary(gpu); }
  result enter_context(int gpu, context_handle* before) override {
    const result code = cu_.current_context(before);
    return code != result::success || *before == contexts_[gpu] ? code
                                                                : cu_.set_context(contexts_[gpu]);
  }
  void restore_context(context_handle before) override {
    context_handle now = 0;  // a body may have changed it
    if (cu_.current_context(&now) != result::success || now != before)
      (void)cu_.set_context(before);
  }
  int current_gpu() override {
    int gpu = 0;
    return cu_.context_device(&gpu) == result::success ? gpu : host_location;
  }

  result split_multiprocessors(int gpu, int least, std::vector<multiprocessor_set>* sets) override {
    if (!cu_.newer) return result::not_supported;
    multiprocessor_set all{};
    result code = cu_.device_resource(gpu, &all, cuda::resource_multiprocessors);
    if (code != result::success) return code;
    unsigned count = all.count / least;
    sets->resize(count);
    code = cu_.split_resource(sets->data(), &count, &all, nullptr, 0, least);
    sets->resize(count);
    return code;
  }
  result create_green(int gpu, const multiprocessor_set& set, context_handle* green) override {
    void* description = nullptr;
    const result code = cu_.describe_resources(&description, &set, 1);
    return code != result::success
               ? code
               : cu_.create_green(green, description, gpu, cuda::green_default_stream);
  }
  result destroy_green(context_handle green) override { return cu_.destroy_green(green); }
  result create_green_stream(context_handle green, stream_handle* order) override {
    return cu_.create_green_stream(order, green, cuda::stream_non_blocking, 0);
  }

  result reserve(std::size_t bytes, std::byte** address) override {
    return cu_.reserve(address, bytes, info_.page_bytes, nullptr, 0);
  }
  result unreserve(std::byte* address, std::size_t bytes) override {
    return cu_.unreserve(address, bytes);
  }
  result create_pages(int location, std::size_t bytes, pages_handle* pages) override {
    const cuda::allocation_properties properties{.where = cuda::locate(location)};
    return relaxed(cu_.create_pages, pages, bytes, &properties, 0);
  }
  result release_pages(pages_handle pages) override { return relaxed(cu_.release_pages, pages); }
  result map(std::byte* address, std::size_t bytes, pages_handle pages) override {
    return relaxed(cu_.map, address, bytes, 0, pages, 0);
  }
  result unmap(std::byte* address, std::size_t bytes) override {
    return relaxed(cu_.unmap, address, bytes);
  }
  result grant(std::byte* address, std::size_t bytes, std::span<const int> locations) override {
    std::vector<cuda::access_description> rights;
    for (const int location : locations)
      rights.push_back({cuda::locate(location), cuda::access_read_write});
    return relaxed(cu_.set_access, address, bytes, rights.data(), rights.size());
  }

  result allocate(memory_kind kind, std::size_t bytes, stream_handle order,
                  std::byte** address) override {
    if (kind == memory_kind::pinned)
      return relaxed(cu_.allocate_pinned, address, bytes, cuda::host_alloc_portable_mapped);
    if (kind == memory_kind::managed)
      return relaxed(cu_.allocate_managed, address, bytes, cuda::attach_global);
    return order != nullptr ? cu_.allocate_async(address, bytes, order)
                            : relaxed(cu_.allocate, address, bytes);
  }

  result deallocate(memory_kind kind, std::byte* address, stream_handle order) override {
    if (kind == memory_kind::pinned) return relaxed(cu_.free_pinned, address);
    if (kind == memory_kind::device && order != nullptr) return cu_.free_async(address, order);
    return relaxed(cu_.free, address);
  }

  result free_memory(std::size_t* bytes) override {
    std::size_t total = 0;
    return cu_.free_memory(bytes, &total);
  }
  result look_up(const std::byte* address, address_info* found) override {
    return cuda::look_up(cu_, address, found);
  }
  result inspect(const std::byte* address, std::size_t bytes, memory_info* found) override {
    return cuda::inspect(cu_, address, bytes, found);
  }
  bool is_open_to(const std::byte* address, int gpu) override {
    return cuda::is_open_to(cu_, address, gpu);
  }

  result create_stream(bool urgent, stream_handle* order) override {
    return cu_.create_stream(order, cuda::stream_non_blocking, urgent ? cuda::most_urgent : 0);
  }
  result destroy_stream(stream_handle order) override { return cu_.destroy_stream(order); }
  stream_handle default_stream() override {
    return std::bit_cast<stream_handle>(cuda::stream_legacy);
  }
  result look_up(stream_handle order, stream_info* found) override {
    return cuda::look_up(cu_, order, found);
  }
  result create_event(event_handle* event) override {
    return cu_.create_event(event, cuda::event_disable_timing);
  }
  result create_timer(event_handle* event) override { return cu_.create_event(event, 0); }
  result destroy_event(event_handle event) override { return cu_.destroy_event(event); }
  result record(event_handle event, stream_handle order) override {
    return cu_.record_event(event, order);
  }
  result wait(stream_handle order, event_handle event) override {
    return cu_.wait_event(order, event, 0);
  }
  result query(event_handle event) override { return relaxed(cu_.query_event, event); }
  result elapsed(event_handle from, event_handle to, double* seconds) override {
    float milliseconds = 0;
    const result code = relaxed(cu_.elapsed_time, &milliseconds, from, to);
    *seconds = milliseconds / 1e3;
    return code;
  }
  result synchronize(stream_handle order) override { return relaxed(cu_.synchronize, order); }

  result copy(stream_handle order, std::byte* to, const std::byte* from,
              std::size_t bytes) override {
    return cu_.copy(to, from, bytes, order);
  }
  result copy_and_wait(stream_handle order, std::byte* to, const std::byte* from,
                       std::size_t bytes) override {
    const result code = relaxed(cu_.copy, to, from, bytes, order);
    return code != result::success ? code : synchronize(order);
  }
  result prefetch(stream_handle order, std::byte* address, std::size_t bytes,
                  int location) override {
    return cu_.prefetch(address, bytes, location == host_location ? cuda::device_cpu : location,
                        order);
  }
  result copy_rows(stream_handle order, const copy_shape& shape) override {
    const cuda::copy_2d rows{{.device = shape.from, .pitch = shape.axes[0].from_stride},
                             {.device = shape.to, .pitch = shape.axes[0].to_stride},
                             shape.run,
                             shape.axes[0].count};
    return cu_.copy_rows(&rows, order);
  }
  result copy_strided(stream_handle order, shape_list shapes) override {
    return fill(order, shapes, {});
  }
  result describe_copies(shape_list shapes, tabled_copies* made) override {
    static constexpr std::array sizes{sizeof(void*)};
    const cuda::strided_grid grid = cuda::write_copy_table(shapes, made->table);
    made->kernel = {.grid = {grid.blocks, 1, 1},
                    .block = {cuda::strided_threads, 1, 1},
                    .sizes = sizes,
                    .may_start_early = kernels_.may_start_early};
    return kernels_.find(grid.kernel, &made->kernel.function);
  }
  result fill(stream_handle order, shape_list shapes, std::span<const std::byte> pattern) override {
    cuda::strided_launch call(shapes, pattern);
    void* argument = &call.arguments;
    kernel_launch kernel{nullptr, {call.blocks, 1, 1}, {cuda::strided_threads, 1, 1}, &argument};
    const result code = kernels_.find(call.kernel, &kernel.function);
    return code != result::success ? code : launch(order, kernel);
  }
  result launch(stream_handle order, const kernel_launch& kernel) override {
    return cu_.launch(kernel.function, kernel.grid[0], kernel.grid[1], kernel.grid[2],
                      kernel.block[0], kernel.block[1], kernel.block[2], kernel.shared_bytes, order,
                      kernel.arguments, nullptr);
  }
  result load_kernel(const std::string& ptx, void** kernel) override {
    return kernels_.load_text(ptx, kernel);
  }
  result allow_shared_memory(void* function, int gpu, unsigned bytes) override {
    constexpr int limit = cuda::most_dynamic_shared_bytes;
    const auto is_allowed = [&] {
      int allowed = 0;
      return relaxed(cu_.kernel_attribute, &allowed, limit, function, gpu) == result::success &&
             static_cast<int>(bytes) <= allowed;
    };
    // The answer is not kept, since the program may change the limit or unload the kernel.
    if (is_allowed()) return result::success;
    const std::scoped_lock held(setting_attributes_);
    if (is_allowed()) return result::success;  // or this would lower what another thread has set
    return relaxed(cu_.set_kernel_attribute, limit, static_cast<int>(bytes), function, gpu);
  }

  graph_driver& graphs() override { return graphs_; }
  void exchange_capture_mode(int* mode) override { (void)cu_.exchange_capture_mode(mode); }

private:
  /// By default such a call, from any thread, would ruin a capture that the program has begun.
  template <class... Parameters>
  result relaxed(cuda::call<Parameters...> call, std::type_identity_t<Parameters>... arguments) {
    const relaxed_capture_scope scope(*this);
    return call(arguments...);
  }

  cuda::entry_points cu_;
  std::vector<std::atomic<cuda::context>> contexts_;
  std::mutex setting_attributes_;
  cuda::own_kernels kernels_{cu_};
  cuda::cuda_graphs graphs_{cu_, contexts_, kernels_};
};

}  // namespace

std::shared_ptr<driver> load_cuda_driver(const std::string& library, int most_version) {
  return std::make_shared<cuda_driver>(library, most_version);
}

std::shared_ptr<driver> system_cuda_driver(int most_version) {
  struct registry {
    std::mutex lock;
    std::map<int, std::shared_ptr<driver>> by_version;
  };
  // Never destroyed, so that runtimes and memory with static lifetime can still use it.
  static auto* const loaded = new registry;
  const std::scoped_lock held(loaded->lock);
  std::shared_ptr<driver>& found = loaded->by_version[most_version];
  if (!found) found = load_cuda_driver("libcuda.so.1", most_version);
  return found;
}

}  // namespace placid::detail
