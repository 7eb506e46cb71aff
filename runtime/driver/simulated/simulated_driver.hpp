// GPUs simulated on the host, with checks that real ones cannot make.
#pragma once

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
#include "driver/simulated/stream_model.hpp"
#include "driver/simulated/violation.hpp"
#include "driver/simulated/work_runner.hpp"

namespace placid::detail {

struct simulated_machine {
  int gpus = 1;
  std::size_t memory = std::size_t{1} << 30;
  bool peers = true;
  std::uint64_t seed = 1;
  /// Links between GPUs whose ordinals have the same quotient by this are faster than the others.
  int island = 1;
  /// If not, memory is only addresses, and reads as zeros.
  bool backs_memory = true;

  // NOLINTNEXTLINE(readability-implicit-bool-conversion): in the code that the compiler writes
  friend auto operator<=>(const simulated_machine&, const simulated_machine&) = default;
};

/// Where CUDA's behaviour is undefined (a race, a stale handle, an unmap under queued work), this
/// driver records a violation and then faults for good, so that no caller can overlook it.
class simulated_driver final : public driver {
public:
  explicit simulated_driver(const simulated_machine& machine);

  // For tests.

  /// Sees the name of each call that can fail, and returns success to let it go ahead. Calls that
  /// only give a resource back are not offered: a caller could do nothing about their failure.
  using injector = std::function<result(std::string_view call)>;
  void inject(injector decide);
  /// Makes stream waits succeed and order nothing, to prove that the race check notices.
  void ignore_waits();
  /// Enqueues a kernel that touches a bad address. The fault shows only once it has run.
  result launch_faulting_kernel(stream_handle order);
  result register_host(void* address, std::size_t bytes);
  result unregister_host(void* address);

  [[nodiscard]] std::vector<std::string> violations() const;
  [[nodiscard]] std::size_t calls_to(std::string_view call) const;
  [[nodiscard]] std::size_t bytes_used(int gpu) const;
  /// The most that a GPU has held at once, with the managed memory prefetched to it.
  [[nodiscard]] std::size_t peak_bytes(int gpu) const;
  [[nodiscard]] bool was_opened(int gpu) const;
  /// Contexts, memory, streams, events and graphs not yet given back.
  [[nodiscard]] std::size_t live_objects() const;

  // The driver interface.

  [[nodiscard]] std::string explain(result code) const override;
  result retain_context(int gpu) override;
  result release_context(int gpu) override;
  result enter_context(int gpu, context_handle* before) override;
  void restore_context(context_handle before) override;
  int current_gpu() override;
  result split_multiprocessors(int gpu, int least, std::vector<multiprocessor_set>* sets) override;
  result create_green(int gpu, const multiprocessor_set& set, context_handle* green) override;
  result destroy_green(context_handle green) override;
  result create_green_stream(context_handle green, stream_handle* order) override;
  result reserve(std::size_t bytes, std::byte** address) override;
  result unreserve(std::byte* address, std::size_t bytes) override;
  result create_pages(int location, std::size_t bytes, pages_handle* pages) override;
  result release_pages(pages_handle pages) override;
  result map(std::byte* address, std::size_t bytes, pages_handle pages) override;
  result unmap(std::byte* address, std::size_t bytes) override;
  result grant(std::byte* address, std::size_t bytes, std::span<const int> locations) override;
  result allocate(memory_kind kind, std::size_t bytes, stream_handle order,
                  std::byte** address) override;
  result deallocate(memory_kind kind, std::byte* address, stream_handle order) override;
  result free_memory(std::size_t* bytes) override;
  result look_up(const std::byte* address, address_info* found) override;
  result inspect(const std::byte* address, std::size_t bytes, memory_info* found) override;
  result create_stream(bool urgent, stream_handle* order) override;
  result destroy_stream(stream_handle order) override;
  stream_handle default_stream() override;
  result look_up(stream_handle order, stream_info* found) override;
  result create_event(event_handle* event) override;
  result create_timer(event_handle* event) override;
  result destroy_event(event_handle event) override;
  result record(event_handle event, stream_handle order) override;
  result wait(stream_handle order, event_handle event) override;
  result query(event_handle event) override;
  result elapsed(event_handle from, event_handle to, double* seconds) override;
  result synchronize(stream_handle order) override;
  result copy(stream_handle order, std::byte* to, const std::byte* from,
              std::size_t bytes) override;
  result copy_between(stream_handle order, std::byte* to, int to_gpu, const std::byte* from,
                      int from_gpu, std::size_t bytes) override;
  result copy_and_wait(stream_handle order, std::byte* to, const std::byte* from,
                       std::size_t bytes) override;
  result copy_rows(stream_handle order, const copy_shape& shape) override;
  result copy_strided(stream_handle order, const copy_shape& shape) override;
  result fill(stream_handle order, const copy_shape& shape,
              std::span<const std::byte> pattern) override;
  result launch(stream_handle order, const kernel_launch& kernel) override;
  result prefetch(stream_handle order, std::byte* address, std::size_t bytes,
                  int location) override;
  graph_driver& graphs() override { return graphs_; }
  std::uint64_t begin_host_access(std::span<const footprint> bytes) override;
  void end_host_access(std::uint64_t ticket) override;

private:
  friend class simulated_graphs;
  using held_lock = std::unique_lock<std::mutex>;

  /// Runs `body` under the lock, and turns what it throws into a code. A body that waits takes the
  /// lock as its argument.
  template <class Body>
  result guarded(Body&& body);
  /// The same, for a call that is counted, and that a fault or the injector can fail.
  template <class Body>
  result fallible(std::string_view call, Body&& body);

  void fault();
  void note_violation(const simulated::violation& broken);
  int context_gpu();
  void require_context_of(stream_handle order);
  void enqueue(stream_handle order, std::span<const footprint> bytes,
               simulated::stream_model::action perform);
  void enqueue_copy(stream_handle order, const copy_shape& shape);
  void enqueue_fill(stream_handle order, const copy_shape& shape,
                    std::span<const std::byte> pattern);
  void enqueue_kernel(stream_handle order, const kernel_launch& kernel);
  void enqueue_release(stream_handle order, const kernel_launch& kernel);
  void enqueue_engine_copy(stream_handle order, const copy_shape& shape);
  void finish(held_lock& held, const simulated::history& point);

  mutable std::mutex lock_;
  std::vector<int> retains_;
  std::vector<bool> opened_;
  std::map<context_handle, int> green_gpus_;
  std::map<stream_handle, context_handle> green_streams_;
  std::map<int, stream_handle> default_streams_;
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

template <class Body>
result simulated_driver::guarded(Body&& body) {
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

template <class Body>
result simulated_driver::fallible(std::string_view call, Body&& body) {
  return guarded([&] {
    ++calls_[call];
    simulated::require(!faulted_, result::illegal_address);
    const result injected = injector_ ? injector_(call) : result::success;
    if (is_sticky(injected)) fault();
    simulated::require(injected == result::success, injected);
    body();
  });
}

}  // namespace placid::detail
