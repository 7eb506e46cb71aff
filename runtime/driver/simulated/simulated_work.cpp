// Copies, fills and kernels on simulated streams.
#include <array>

#include "base/arithmetic.hpp"
#include "driver/host_copy.hpp"
#include "driver/simulated/simulated_driver.hpp"

namespace placid::detail {

using simulated::require;

namespace {

copy_shape flat_copy(std::byte* to, const std::byte* from, std::size_t bytes) {
  return {to, const_cast<std::byte*>(from), bytes};
}

}  // namespace

void simulated_driver::require_context_of(stream_handle order) {
  require(streams_.gpu_of(order) == context_gpu(), result::invalid_handle);
}

void simulated_driver::enqueue(stream_handle order, std::span<const footprint> bytes,
                               simulated::stream_model::action perform) {
  require(!graphs_.is_capturing(order), "a capturing stream got work that cannot be captured");
  const int gpu = streams_.gpu_of(order);
  for (const footprint& each : bytes) {
    require(memory_.reaches(gpu, each), "a GPU touched memory that it cannot address");
  }
  streams_.enqueue(order, bytes, std::move(perform));
  runner_.notice_work();
}

void simulated_driver::enqueue_copy(stream_handle order, const copy_shape& shape) {
  const std::array bytes{read_by(shape), written_by(shape)};
  require(!conflict(bytes[0], bytes[1]), "a copy's operands overlap");
  if (graphs_.captures(order, {.type = graph_work::kind::copy, .shape = shape})) return;
  enqueue(order, bytes, [shape](bool run) {
    if (run) copy_on_host(shape);
  });
}

void simulated_driver::enqueue_fill(stream_handle order, const copy_shape& shape,
                                    std::span<const std::byte> pattern) {
  require(pattern.size() <= max_fill_pattern && shape.run % pattern.size() == 0,
          "a fill's pattern does not fit its runs");
  if (graphs_.captures(order, {.type = graph_work::kind::fill, .shape = shape, .pattern = pattern}))
    return;
  const footprint bytes = written_by(shape);
  enqueue(order, {&bytes, 1},
          [shape, kept = std::vector(pattern.begin(), pattern.end())](bool run) {
            if (run) fill_on_host(shape, kept);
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
  for (const footprint& side : {read_by(shape), written_by(shape)}) {
    require(memory_.is_one_operand(side.begin, side.end()), result::invalid_value);
  }
  enqueue_copy(order, shape);
}

result simulated_driver::copy(stream_handle order, std::byte* to, const std::byte* from,
                              std::size_t bytes) {
  return fallible("copy",
                  [&](held_lock&) { enqueue_engine_copy(order, flat_copy(to, from, bytes)); });
}

result simulated_driver::copy_between(stream_handle order, std::byte* to, int to_gpu,
                                      const std::byte* from, int from_gpu, std::size_t bytes) {
  return fallible("copy_between", [&](held_lock&) {
    require(retains_[to_gpu] > 0 && retains_[from_gpu] > 0, result::invalid_context);
    require(
        memory_.inspect(to, bytes).gpu == to_gpu && memory_.inspect(from, bytes).gpu == from_gpu,
        "a peer copy named the wrong GPU");
    enqueue_engine_copy(order, flat_copy(to, from, bytes));
  });
}

result simulated_driver::copy_and_wait(stream_handle order, std::byte* to, const std::byte* from,
                                       std::size_t bytes) {
  const result code = fallible("copy_and_wait", [&](held_lock&) {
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
  return fallible("copy_rows", [&](held_lock&) {
    for (const std::size_t pitch : {shape.axes[0].to_stride, shape.axes[0].from_stride}) {
      require(pitch >= shape.run && pitch < 2048 * mib, result::invalid_value);
    }
    require(shape.axes[1].count == 1, result::invalid_value);
    enqueue_engine_copy(order, shape);
  });
}

result simulated_driver::copy_strided(stream_handle order, const copy_shape& shape) {
  return fallible("copy_strided", [&](held_lock&) {
    require_context_of(order);
    enqueue_copy(order, shape);
  });
}

result simulated_driver::fill(stream_handle order, const copy_shape& shape,
                              std::span<const std::byte> pattern) {
  return fallible("fill", [&](held_lock&) {
    require_context_of(order);
    enqueue_fill(order, shape, pattern);
  });
}

result simulated_driver::launch(stream_handle order, const kernel_launch& kernel) {
  return fallible("launch", [&](held_lock&) {
    require_context_of(order);
    enqueue_kernel(order, kernel);
  });
}

}  // namespace placid::detail
