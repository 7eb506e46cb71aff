// Chooses among copy engines, kernels and the CPU, and stages pageable memory.
#include "execute/transfer.hpp"

#include <array>

#include "base/scope_exit.hpp"
#include "driver/host_copy.hpp"

namespace placid::detail {

namespace {

/// What one thread copies, fills or stages at a time.
constexpr std::size_t piece_bytes = 2 * mib;

/// A copy engine takes one plane at a time. A plane of this size keeps the link busy for about as
/// long as it takes to start the next.
constexpr std::size_t least_plane_bytes = 256 * kib;
constexpr std::size_t least_engine_row_bytes = 512;

std::size_t plane_bytes(const copy_shape& shape) {
  return shape.run * shape.axes[0].count;
}

/// A copy engine runs beside kernels, while a kernel that waits for the link keeps others off the
/// GPU. But an engine pays for each row, so narrow ones go faster by a kernel.
bool suits_copy_engine(const transfer& work, const copy_shape& shape) {
  const bool crosses_link = !work.from.is_device() || !work.to.is_device();
  return crosses_link && !shape.is_listed() && !work.has_holes && !work.is_composite &&
         shape.run >= least_engine_row_bytes &&
         (shape.axes[1].count == 1 || plane_bytes(shape) >= least_plane_bytes) &&
         std::max(shape.axes[0].to_stride, shape.axes[0].from_stride) < copy_engine_stride_limit;
}

}  // namespace

void transfer_runner::enqueue(const transfer& work, shape_list shapes, stream_handle order) const {
  driver& gpu = *machine_.gpu_driver();
  if (shapes.size() > 1) return gpu.check(gpu.copy_strided(order, shapes), "start a copy");
  const copy_shape& shape = shapes.front();
  const int to = machine_.location_of(work.to);
  const int from = machine_.location_of(work.from);
  // Where the driver cannot prefetch, the pages come when they are touched.
  if (work.way == route::prefetch) return void(gpu.prefetch(order, shape.to, shape.run, to));
  // Granted pages are all that a kernel needs to use a link. A copy engine may go through the host
  // instead, or fail, unless peer access is enabled for the whole context.
  const bool is_between_gpus =
      work.from.is_device() && work.to.is_device() && (to != from || work.is_composite);
  result code = result::success;
  if (!shape.is_flat() && suits_copy_engine(work, shape)) {
    const shape_pieces planes(shape, plane_bytes(shape));
    for (std::size_t i = 0; i < planes.size() && code == result::success; ++i)
      code = gpu.copy_rows(order, planes[i]);
  } else if (!shape.is_flat() || is_between_gpus) {
    code = gpu.copy_strided(order, shape);
  } else {
    code = gpu.copy(order, shape.to, shape.from, shape.run);
  }
  gpu.check(code, "start a copy");
}

void transfer_runner::enqueue(const fill_work& work, stream_handle order) const {
  driver& gpu = *machine_.gpu_driver();
  work.for_each_slice([&](shape_list slice, std::span<const std::byte> pattern) {
    gpu.check(gpu.fill(order, slice, pattern), "start a fill");
  });
}

void transfer_runner::run(const transfer& work) {
  for (const copy_shape& shape : work.shapes()) {
    const shape_pieces pieces(shape, piece_bytes);
    const auto move_piece = [&](std::size_t i) {
      work.way == route::host ? copy_on_host(pieces[i]) : stage(work, pieces[i]);
    };
    pool_.for_each(pieces.size(), std::cref(move_piece));  // a reference takes no memory
  }
}

void transfer_runner::run(const fill_work& work) {
  for (const copy_shape& shape : work.shapes()) {
    const shape_pieces pieces(simplified(shape), round_up(piece_bytes, work.value().size()));
    pool_.for_each(pieces.size(), [&](std::size_t i) { fill_on_host(pieces[i], work.value()); });
  }
}

std::byte* transfer_runner::add_buffer() {
  page_range& added = buffers_.emplace_back(machine_, place_id::host(), piece_bytes);
  scope_exit undo([this] { buffers_.pop_back(); });
  added.back_all();
  undo.dismiss();
  return added.base();
}

void transfer_runner::reserve_staging() {
  const std::scoped_lock held(lock_);
  if (buffers_.empty()) unused_buffers_.push_back(add_buffer());
}

std::byte* transfer_runner::take_buffer() {
  std::unique_lock held(lock_);
  try {
    if (unused_buffers_.empty()) return add_buffer();
  } catch (const out_of_memory&) {
    if (buffers_.empty()) throw;
    buffer_returned_.wait(held, [this] { return !unused_buffers_.empty(); });
  }
  std::byte* buffer = unused_buffers_.back();
  unused_buffers_.pop_back();
  return buffer;
}

/// Pageable memory is never registered: undoing that waits for every running kernel, and would
/// collide with the caller's own registrations.
void transfer_runner::stage(const transfer& work, const copy_shape& piece) {
  const bool uploads = work.way == route::staged_upload;
  const place_id device = uploads ? work.to : work.from;
  driver& gpu = *machine_.gpu_driver();
  const context_scope scope = machine_.enter_or_throw(device);
  std::byte* buffer = take_buffer();
  const scope_exit give_back([&] {
    const std::scoped_lock held(lock_);
    unused_buffers_.push_back(buffer);
    buffer_returned_.notify_one();
  });

  const auto on_host = [&](const copy_shape& shape) {
    std::array bytes{read_by(shape), written_by(shape)};
    // Other threads have the other pieces, so each must name a row of its own.
    if (shape.from_list != nullptr)
      bytes[0].begin += *shape.from_list * shape.axes.back().from_stride;
    if (shape.to_list != nullptr) bytes[1].begin += *shape.to_list * shape.axes.back().to_stride;
    const host_access_scope access(&gpu, bytes);
    copy_on_host(shape);
  };
  const auto on_device = [&](const copy_shape& shape) {
    stream_handle order = devices_.lanes(device).staging_stream(uploads);
    enqueue(work, shape, order);
    gpu.check(gpu.synchronize(order), "finish a copy");
  };
  if (uploads) {
    on_host(to_packed(piece, buffer));
    on_device(from_packed(piece, buffer));
  } else {
    on_device(to_packed(piece, buffer));
    on_host(from_packed(piece, buffer));
  }
}

void transfer_runner::release() {
  unused_buffers_.clear();
  buffers_.clear();
}

}  // namespace placid::detail
