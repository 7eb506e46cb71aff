// GPUs simulated on the host, with checks that real ones cannot make.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "driver/driver.hpp"
#include "driver/simulated/memory_model.hpp"
#include "driver/simulated/simulated_graphs.hpp"
#include "driver/simulated/simulated_machine.hpp"
#include "driver/simulated/stream_model.hpp"
#include "driver/simulated/violation.hpp"
#include "driver/simulated/work_runner.hpp"

namespace placid::detail {

/// Where CUDA's behaviour is undefined (a race, a stale handle, an unmap under queued work), this
/// driver records a violation and then faults for good, so that no caller can overlook it.
class simulated_driver final : public driver {
public:
  explicit simulated_driver(const simulated_machine& machine);

  // For tests.

  /// Sees the name of each call that can fail, and returns success to let it go ahead. Calls that
  /// only give a resource back are not offered: a caller could do nothing about their failure.
  using injector = std::function<result(std::string_view call)>;
  void inject(injector decide) {
    const std::scoped_lock held(lock_);
    injector_ = std::move(decide);
  }
  /// Makes stream waits succeed and order nothing, to prove that the race check notices.
  void ignore_waits() {
    const std::scoped_lock held(lock_);
    ignoring_waits_ = true;
  }
  /// Enqueues a kernel that touches a bad address. The fault shows only once it has run.
  result launch_faulting_kernel(stream_handle order);
  result register_host(void* address, std::size_t bytes) {
    return guarded([&] { memory_.register_host(static_cast<std::byte*>(address), bytes); });
  }
  result unregister_host(void* address) {
    return guarded([&] { memory_.unregister_host(static_cast<std::byte*>(address)); });
  }

  [[nodiscard]] std::vector<std::string> violations() const {
    const std::scoped_lock held(lock_);
    return violations_;
  }
  [[nodiscard]] std::size_t calls_to(std::string_view call) const {
    const std::scoped_lock held(lock_);
    const auto found = calls_.find(call);
    return found == calls_.end() ? 0 : found->second;
  }
  [[nodiscard]] std::size_t loops_side_by_side() const {
    const std::scoped_lock held(lock_);
    return graphs_.loops_side_by_side();
  }
  [[nodiscard]] std::size_t bytes_used(int gpu) const {
    const std::scoped_lock held(lock_);
    return memory_.bytes_used(gpu);
  }
  /// The most that a GPU has held at once, with the managed memory prefetched to it.
  [[nodiscard]] std::size_t peak_bytes(int gpu) const {
    const std::scoped_lock held(lock_);
    return memory_.peak_bytes(gpu);
  }
  [[nodiscard]] std::size_t bytes_pinned_on(int node) const {
    const std::scoped_lock held(lock_);
    return memory_.bytes_pinned_on(node);
  }
  /// Whether the address is in pages that were mapped, and not in a plain allocation.
  [[nodiscard]] bool is_mapped(const std::byte* address) const {
    const std::scoped_lock held(lock_);
    return memory_.is_mapped(address);
  }
  [[nodiscard]] bool was_opened(int gpu) const {
    const std::scoped_lock held(lock_);
    return opened_[gpu];
  }
  /// Contexts, memory, streams, events and graphs not yet given back.
  [[nodiscard]] std::size_t live_objects() const;

  // The driver interface.

  [[nodiscard]] std::string explain(result code) const override;
  result retain_context(int gpu) override {
    return fallible("retain_context", [&] {
      simulated::require(gpu >= 0 && gpu < std::ssize(retains_), result::invalid_device);
      ++retains_[gpu];
      opened_[gpu] = true;
    });
  }
  result release_context(int gpu) override {
    return guarded([&] {
      simulated::require(retains_[gpu] > 0, result::invalid_context);
      --retains_[gpu];
    });
  }
  result enter_context(int gpu, context_handle* before) override;
  void restore_context(context_handle before) override;
  int current_gpu() override;
  result split_multiprocessors(int gpu, int least, std::vector<multiprocessor_set>* sets) override;
  result create_green(int gpu, const multiprocessor_set& /*set*/, context_handle* green) override {
    return fallible("create_green", [&] { green_gpus_[*green = ++last_green_] = gpu; });
  }
  result destroy_green(context_handle green) override {
    return guarded([&] {
      const auto is_its = [green](const auto& entry) { return entry.second == green; };
      simulated::require(std::ranges::none_of(green_streams_, is_its),
                         "a green context was destroyed before its stream");
      simulated::require(green_gpus_.erase(green) == 1, "a stale green context was destroyed");
    });
  }
  result create_green_stream(context_handle green, stream_handle* order) override {
    return fallible("create_green_stream", [&] {
      simulated::require(green_gpus_.contains(green), result::invalid_context);
      *order = streams_.create_stream(green_gpus_[green]);
      green_streams_[*order] = green;
    });
  }
  result reserve(std::size_t bytes, std::byte** address) override {
    return fallible("reserve", [&] { *address = memory_.reserve(bytes); });
  }
  result unreserve(std::byte* address, std::size_t bytes) override {
    return guarded([&] { memory_.unreserve(address, bytes); });
  }
  result create_pages(int location, std::size_t bytes, pages_handle* pages) override {
    return fallible("create_pages", [&] {
      simulated::require(location < std::ssize(retains_), result::invalid_device);
      *pages = memory_.create_pages(location, bytes);
    });
  }
  result release_pages(pages_handle pages) override {
    return guarded([&] { memory_.release_pages(pages); });
  }
  result map(std::byte* address, std::size_t bytes, pages_handle pages) override {
    return fallible("map", [&] { memory_.map(address, bytes, pages); });
  }
  result unmap(std::byte* address, std::size_t bytes) override;
  result grant(std::byte* address, std::size_t bytes, std::span<const int> locations) override {
    return fallible("grant", [&] { memory_.grant(address, bytes, locations); });
  }
  result allocate(memory_kind kind, std::size_t bytes, stream_handle order,
                  std::byte** address) override {
    return fallible("allocate", [&] {
      *address =
          memory_.allocate(kind, order != nullptr ? streams_.gpu_of(order) : context_gpu(), bytes);
    });
  }
  result deallocate(memory_kind kind, std::byte* address, stream_handle order) override;
  result free_memory(std::size_t* bytes) override {
    return fallible("free_memory", [&] { *bytes = memory_.bytes_free(context_gpu()); });
  }
  result look_up(const std::byte* address, address_info* found) override {
    return fallible("look_up", [&] { *found = memory_.look_up(address); });
  }
  result inspect(const std::byte* address, std::size_t bytes, memory_info* found) override {
    return fallible("inspect", [&] { *found = memory_.inspect(address, bytes); });
  }
  bool is_open_to(const std::byte* address, int gpu) override {
    const std::scoped_lock held(lock_);
    return memory_.reaches(gpu, {reinterpret_cast<std::uintptr_t>(address), 1, {}, false});
  }
  result create_stream(bool /*urgent*/, stream_handle* order) override {
    return fallible("create_stream", [&] { *order = streams_.create_stream(context_gpu()); });
  }
  result destroy_stream(stream_handle order) override {
    return guarded([&] {
      streams_.destroy_stream(order);
      green_streams_.erase(order);
    });
  }
  stream_handle default_stream() override {
    const std::scoped_lock held(lock_);
    stream_handle& order = default_streams_[current_gpu()];
    if (order == nullptr) order = streams_.create_stream(current_gpu());
    return order;
  }
  result look_up(stream_handle order, stream_info* found) override {
    return fallible("look_up_stream", [&] {
      simulated::require(order == nullptr || streams_.has(order), result::invalid_handle);
      *found = {order != nullptr ? streams_.gpu_of(order) : current_gpu(),
                graphs_.is_capturing(order)};
    });
  }
  result create_event(event_handle* event) override {
    return fallible("create_event", [&] { *event = streams_.create_event(context_gpu()); });
  }
  result create_timer(event_handle* event) override {
    return fallible("create_timer", [&] { *event = streams_.create_event(context_gpu(), true); });
  }
  result destroy_event(event_handle event) override {
    return guarded([&] {
      streams_.destroy_event(event);
      graphs_.captures_record(event, nullptr);
    });
  }
  result record(event_handle event, stream_handle order) override {
    return fallible("record", [&] {
      if (!graphs_.captures_record(event, order) && streams_.record(event, order))
        runner_.notice_work();
    });
  }
  result wait(stream_handle order, event_handle event) override {
    return fallible("wait", [&] {
      if (!ignoring_waits_ && !graphs_.captures_wait(order, event)) streams_.wait(order, event);
    });
  }
  result query(event_handle event) override;
  result elapsed(event_handle from, event_handle to, double* seconds) override {
    return fallible("elapsed", [&] { *seconds = streams_.elapsed(from, to); });
  }
  result synchronize(stream_handle order) override;
  result copy(stream_handle order, std::byte* to, const std::byte* from,
              std::size_t bytes) override;
  result copy_and_wait(stream_handle order, std::byte* to, const std::byte* from,
                       std::size_t bytes) override;
  result copy_rows(stream_handle order, const copy_shape& shape) override;
  result copy_strided(stream_handle order, shape_list shapes) override;
  result fill(stream_handle order, shape_list shapes, std::span<const std::byte> pattern) override;
  result launch(stream_handle order, const kernel_launch& kernel) override;
  result load_kernel(const std::string& /*ptx*/, void** /*kernel*/) override {
    return result::not_supported;
  }
  result allow_shared_memory(void* function, int gpu, unsigned bytes) override;
  result prefetch(stream_handle order, std::byte* address, std::size_t bytes,
                  int location) override;
  graph_driver& graphs() override { return graphs_; }
  std::uint64_t begin_host_access(std::span<const footprint> bytes) override;
  void end_host_access(std::uint64_t ticket) override {
    const std::scoped_lock held(lock_);
    streams_.end_host_access(ticket);
  }

private:
  friend class simulated_graphs;
  using held_lock = std::unique_lock<std::mutex>;

  /// Runs `body` under the lock, and turns what it throws into a code. A body that waits takes the
  /// lock as its argument.
  template <class Body>
  result guarded(Body&& body) {
    held_lock held(lock_);
    try {
      if constexpr (std::is_invocable_v<Body>) {
        body();
      } else {
        body(held);
      }
      return result::success;
    } catch (const simulated::rejected_call& refused) {
      return refused.code;
    } catch (const simulated::violation& broken) {
      note_violation(broken);
      return result::illegal_address;
    }
  }
  /// The same, for a call that is counted, and that a fault or the injector can fail.
  template <class Body>
  result fallible(std::string_view call, Body&& body) {
    return guarded([&] {
      ++calls_[call];
      simulated::require(!faulted_, result::illegal_address);
      const result injected = injector_ ? injector_(call) : result::success;
      if (is_sticky(injected)) fault();
      simulated::require(injected == result::success, injected);
      body();
    });
  }

  void fault();
  void note_violation(const simulated::violation& broken);
  int context_gpu();
  void require_context_of(stream_handle order);
  void require_within_limits(const kernel_launch& kernel, int gpu) const;
  void enqueue(stream_handle order, std::span<const footprint> bytes,
               simulated::stream_model::action perform);
  void enqueue_copy(stream_handle order, shape_list shapes);
  void enqueue_fill(stream_handle order, shape_list shapes, std::span<const std::byte> pattern);
  void enqueue_kernel(stream_handle order, const kernel_launch& kernel);
  void enqueue_release(stream_handle order, const kernel_launch& kernel);
  void enqueue_engine_copy(stream_handle order, const copy_shape& shape);
  void finish(held_lock& held, const simulated::history& point);

  const simulated_machine machine_;
  mutable std::mutex lock_;
  std::vector<std::atomic<int>> retains_;
  std::vector<bool> opened_;
  std::map<context_handle, int> green_gpus_;
  std::map<stream_handle, context_handle> green_streams_;
  std::map<int, stream_handle> default_streams_;
  std::map<std::pair<void*, int>, unsigned> shared_allowed_;  // by kernel and GPU
  context_handle last_green_ = 0;
  std::vector<std::string> violations_;
  std::map<std::string_view, std::size_t> calls_;
  injector injector_;
  bool faulted_ = false;
  bool ignoring_waits_ = false;
  simulated::memory_model memory_;
  simulated::stream_model streams_;
  simulated_graphs graphs_{*this};
  simulated::work_runner runner_;
};

}  // namespace placid::detail
