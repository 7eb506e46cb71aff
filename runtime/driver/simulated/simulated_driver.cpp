// The simulated driver's calls that enqueue work or wait for it, and the state of its machine.
#include "driver/simulated/simulated_driver.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "driver/host_copy.hpp"

namespace placid::detail {

using simulated::require;

namespace {

// As on Hopper.
constexpr int multiprocessor_group = 8;
constexpr std::size_t usual_shared_bytes = 48 * kib;
constexpr std::size_t most_shared_bytes = 227 * kib;

thread_local int entered_gpu = host_location;

copy_shape flat_copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  return {to, const_cast<std::byte*>(from), bytes};
}

footprint all_of(const std::byte* address, std::size_t bytes) {
  return {reinterpret_cast<std::uintptr_t>(address), bytes, {}, true};
}

}  // namespace

simulated_driver::simulated_driver(const simulated_machine& machine)
    : driver(machine.describe()),
      machine_(machine),
      retains_(machine.gpus),
      opened_(machine.gpus),
      memory_(info(), machine),
      runner_(lock_, streams_, machine.seed) {}

void simulated_driver::note_violation(const simulated::violation& broken) {
  violations_.push_back(broken.reason);
  fault();
}

void simulated_driver::fault() {
  faulted_ = true;
  runner_.drop_work();
}

std::string simulated_driver::explain(result code) const {
  const std::scoped_lock held(lock_);
  if (violations_.empty()) return name_of(code);
  return concat(name_of(code), "; the simulated driver found that ", violations_.front());
}

/// It takes no lock, since it comes before nearly every other call.
result simulated_driver::enter_context(int gpu, context_handle* before) {
  if (retains_[gpu] == 0) return result::invalid_context;
  *before = std::exchange(entered_gpu, gpu) - host_location;
  return result::success;
}

void simulated_driver::restore_context(context_handle before) {
  entered_gpu = static_cast<int>(before) + host_location;
}

int simulated_driver::current_gpu() {
  return entered_gpu;
}

int simulated_driver::context_gpu() {
  require(current_gpu() != host_location, result::invalid_context);
  return current_gpu();
}

result simulated_driver::split_multiprocessors(int gpu, int least,
                                               std::vector<multiprocessor_set>* sets) {
  return fallible("split_multiprocessors", [&] {
    require(machine_.cuda_version >= version_with_graph_loops, result::not_supported);
    const int each = round_up(least, multiprocessor_group);
    sets->assign(info().gpus[gpu].multiprocessors / each, {{}, static_cast<unsigned>(each), {}});
  });
}

result simulated_driver::unmap(std::byte* address, std::size_t bytes) {
  return guarded([&] {
    if (!faulted_) streams_.check_unused(all_of(address, bytes));
    memory_.unmap(address, bytes);
  });
}

result simulated_driver::prefetch(stream_handle order, std::byte* address, std::size_t bytes,
                                  int location) {
  return fallible("prefetch", [&] {
    require_context_of(order);
    require(memory_.inspect(address, bytes).kind == memory_kind::managed, result::invalid_value);
    require(machine_.node.has_concurrent_managed, result::invalid_device);
    enqueue(order, {}, [=, this](bool /*run*/) {
      (void)guarded([&] { memory_.move_managed(address, bytes, location); });
    });
  });
}

result simulated_driver::deallocate(memory_kind kind, std::byte* address, stream_handle order) {
  return guarded([&](held_lock& held) {
    const footprint bytes = all_of(address, memory_.allocation_bytes(kind, address));
    if (kind == memory_kind::device && order != nullptr) {
      streams_.enqueue(order, {&bytes, 1}, [this, address](bool /*run*/) {
        (void)guarded([&] { memory_.deallocate(address); });
      });
      return runner_.notice_work();
    }
    finish(held, streams_.everything());  // as CUDA's plain frees do
    memory_.deallocate(address);
  });
}

result simulated_driver::query(event_handle event) {
  bool has_run = false;
  const result code = fallible("query", [&] {
    require(!graphs_.was_captured(event), "a captured event was queried");
    const simulated::history& point = streams_.history_of(event);
    has_run = streams_.has_run(point);
    has_run ? streams_.observe(point) : runner_.hurry();
  });
  return code != result::success || has_run ? code : result::not_ready;
}

void simulated_driver::finish(held_lock& held, const simulated::history& point) {
  runner_.run_until(held, point);
  streams_.observe(point);
}

result simulated_driver::synchronize(stream_handle order) {
  // Even a call that fails waits first: after a fault, nothing is still running.
  const result code = guarded([&](held_lock& held) {
    require(!graphs_.is_capturing(order), "a capturing stream was waited for");
    finish(held, streams_.history_of(order));
  });
  return code != result::success ? code : fallible("synchronize", [] {});
}

void simulated_driver::require_context_of(stream_handle order) {
  require(streams_.gpu_of(order) == context_gpu(), result::invalid_handle);
}

void simulated_driver::enqueue(stream_handle order, std::span<const footprint> bytes,
                               simulated::stream_model::action perform) {
  require(!graphs_.is_capturing(order), "a capturing stream got work that cannot be captured");
  const int gpu = streams_.gpu_of(order);
  for (const footprint& each : bytes)
    require(memory_.reaches(gpu, each), "a GPU touched memory that it cannot address");
  streams_.enqueue(order, bytes, std::move(perform));
  runner_.notice_work();
}

namespace {

/// Checks that one kernel can take the shapes. Their lists may not have arrived yet, so the rows in
/// those are checked through the footprints of their operation.
std::vector<footprint> lists_read_by(shape_list shapes) {
  std::vector<footprint> lists;
  for (const copy_shape& each : shapes) {
    for (const index_t* list : {each.to_list, each.from_list}) {
      if (list != nullptr)
        lists.push_back(
            {reinterpret_cast<std::uintptr_t>(list), each.axes.back().count * sizeof *list});
    }
  }
  require(shapes.size() <= (lists.empty() ? max_joined_shapes : max_listed_shapes),
          "one kernel was given too many shapes");
  return lists;
}

}  // namespace

void simulated_driver::enqueue_copy(stream_handle order, shape_list shapes) {
  std::vector<footprint> bytes = lists_read_by(shapes);
  for (const copy_shape& each : shapes) {
    for (const copy_shape& other : shapes)
      require(!conflict(read_by(other), written_by(each)), "a copy's operands overlap");
    bytes.insert(bytes.end(), {read_by(each), written_by(each)});
  }
  if (graphs_.captures(order, {.type = graph_work::kind::copy, .shapes = shapes})) return;
  std::vector<std::byte*> corrupted;
  for (const copy_shape& each : machine_.node.corrupting.empty() ? shape_list() : shapes) {
    if (has_pair(machine_.node.corrupting, memory_.inspect(each.from, 1).gpu,
                 memory_.inspect(each.to, 1).gpu))
      corrupted.push_back(each.to);
  }
  enqueue(order, bytes, [kept = std::vector(shapes.begin(), shapes.end()), corrupted](bool run) {
    if (!run) return;
    std::ranges::for_each(kept, copy_on_host);
    for (std::byte* each : corrupted) *each = ~*each;
  });
}

void simulated_driver::enqueue_fill(stream_handle order, shape_list shapes,
                                    std::span<const std::byte> pattern) {
  std::vector<footprint> bytes = lists_read_by(shapes);
  for (const copy_shape& each : shapes) {
    require(pattern.size() <= max_fill_pattern && each.run % pattern.size() == 0,
            "a fill's pattern does not fit its runs");
    bytes.push_back(written_by(each));
  }
  if (graphs_.captures(order,
                       {.type = graph_work::kind::fill, .shapes = shapes, .pattern = pattern}))
    return;
  enqueue(order, bytes,
          [kept = std::vector(shapes.begin(), shapes.end()),
           value = std::vector(pattern.begin(), pattern.end())](bool run) {
            if (!run) return;
            for (const copy_shape& each : kept) fill_on_host(each, value);
          });
}

void simulated_driver::enqueue_kernel(stream_handle order, const kernel_launch& kernel) {
  if (graphs_.captures(order, {.type = graph_work::kind::kernel, .kernel = kernel})) return;
  enqueue(order, kernel.footprints, [kernel](bool run) {
    if (run && kernel.host_form != nullptr) kernel.host_form(kernel.context);
    kernel.let_go();
  });
}

void simulated_driver::enqueue_release(stream_handle order, const kernel_launch& kernel) {
  enqueue(order, {}, [kernel](bool /*run*/) { kernel.let_go(); });
}

void simulated_driver::enqueue_engine_copy(stream_handle order, const copy_shape& shape) {
  require_context_of(order);
  for (const footprint& side : {read_by(shape), written_by(shape)})
    require(memory_.is_one_operand(side.begin, side.end()), result::invalid_value);
  const int from = memory_.inspect(shape.from, 1).gpu;
  const int to = memory_.inspect(shape.to, 1).gpu;
  require(from == to || from == host_location || to == host_location,
          "a copy engine was used between two GPUs, for which peer access is not enabled");
  enqueue_copy(order, shape);
}

result simulated_driver::copy(stream_handle order, std::byte* to, const std::byte* from,
                              std::size_t bytes) {
  return fallible("copy", [&] { enqueue_engine_copy(order, flat_copy(to, from, bytes)); });
}

result simulated_driver::copy_and_wait(stream_handle order, std::byte* to, const std::byte* from,
                                       std::size_t bytes) {
  const result code = fallible("copy_and_wait", [&] {
    require_context_of(order);
    const copy_shape shape = flat_copy(to, from, bytes);
    const std::array sides{read_by(shape), written_by(shape)};
    for (const footprint& side : sides) {
      require(
          memory_.is_one_operand(side.begin, side.end()) || memory_.reaches(host_location, side),
          result::invalid_value);
    }
    streams_.enqueue(order, sides, [shape](bool run) {
      if (run) copy_on_host(shape);
    });
    runner_.notice_work();
  });
  return code != result::success ? code : synchronize(order);
}

result simulated_driver::copy_rows(stream_handle order, const copy_shape& shape) {
  return fallible("copy_rows", [&] {
    for (const std::size_t pitch : {shape.axes[0].to_stride, shape.axes[0].from_stride})
      require(pitch >= shape.run && pitch < copy_engine_stride_limit, result::invalid_value);
    require(shape.axes[1].count == 1, result::invalid_value);
    enqueue_engine_copy(order, shape);
  });
}

result simulated_driver::copy_strided(stream_handle order, shape_list shapes) {
  return fallible("copy_strided", [&] {
    require_context_of(order);
    enqueue_copy(order, shapes);
  });
}

result simulated_driver::fill(stream_handle order, shape_list shapes,
                              std::span<const std::byte> pattern) {
  return fallible("fill", [&] {
    require_context_of(order);
    enqueue_fill(order, shapes, pattern);
  });
}

result simulated_driver::launch(stream_handle order, const kernel_launch& kernel) {
  return fallible("launch", [&] {
    require_context_of(order);
    require_within_limits(kernel, context_gpu());
    enqueue_kernel(order, kernel);
  });
}

result simulated_driver::allow_shared_memory(void* function, int gpu, unsigned bytes) {
  return fallible("allow_shared_memory", [&] {
    require(bytes <= most_shared_bytes, result::invalid_value);
    unsigned& allowed = shared_allowed_[{function, gpu}];
    allowed = std::max(allowed, bytes);
  });
}

void simulated_driver::require_within_limits(const kernel_launch& kernel, int gpu) const {
  const auto& [x, y, z] = kernel.block;
  const std::uint64_t threads = std::uint64_t{x} * y * z;
  require(threads >= 1 && threads <= 1024 && z <= 64, result::invalid_value);
  require(std::ranges::min(kernel.grid) >= 1 && std::max(kernel.grid[1], kernel.grid[2]) <= 65535,
          result::invalid_value);
  const auto allowed = shared_allowed_.find({kernel.function, gpu});
  require(kernel.shared_bytes <= usual_shared_bytes ||
              (allowed != shared_allowed_.end() && kernel.shared_bytes <= allowed->second),
          result::invalid_value);
}

std::uint64_t simulated_driver::begin_host_access(std::span<const footprint> bytes) {
  std::uint64_t ticket = 0;
  (void)guarded([&] {
    if (faulted_) return;
    for (const footprint& each : bytes) {
      require(memory_.reaches(host_location, each), "the host touched memory it cannot address");
      require(machine_.node.has_concurrent_managed || !memory_.is_managed(each) ||
                  streams_.has_run(streams_.everything()),
              "the host touched managed memory while a GPU had work");
    }
    ticket = streams_.begin_host_access(bytes);
  });
  return ticket;
}

result simulated_driver::launch_faulting_kernel(stream_handle order) {
  return guarded(
      [&] { enqueue(order, {}, [this](bool /*run*/) { (void)guarded([&] { fault(); }); }); });
}

std::size_t simulated_driver::live_objects() const {
  const std::scoped_lock held(lock_);
  return std::accumulate(retains_.begin(), retains_.end(),
                         memory_.live_objects() + streams_.live_objects() + green_gpus_.size() +
                             graphs_.live_objects() - default_streams_.size());
}

}  // namespace placid::detail
