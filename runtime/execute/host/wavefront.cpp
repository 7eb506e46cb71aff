// The sizes of the bands and tiles, and the threads' way through them.
#include "execute/host/wavefront.hpp"

#include "execute/bodies/body_holder.hpp"
#include "execute/bodies/body_scope.hpp"

namespace placid::detail {

namespace {

/// Each loop takes a row over from the band before, which is in another thread's cache.
constexpr index_t least_band_width = 8;
/// Shorter stretches of memory defeat the processor's prefetching.
constexpr index_t least_stretch_bytes = 4096;
/// So many iterations pay for the call of a body.
constexpr index_t tile_iterations = 8192;
/// The last thread starts as many tiles after the first as there are threads.
constexpr index_t tiles_for_each_thread = 8;

bool reads_result_of(const operation& later, const operation& earlier) {
  return std::ranges::count(later.inputs, earlier.serial) > 0;
}

}  // namespace

wavefront::wavefront(const host_chain& chain, int threads, std::size_t cache_bytes)
    : chain_(chain), skewed_(chain.first().range), loops_(chain.members().size()) {
  const int swept = chain.first().swept;
  const int banded = chain.first().banded;
  for (const auto& [op, lag] : chain.members()) {
    region range = large_loop::of(*op)->range;
    for (const int d : {swept, banded}) {
      range.lo[d] += lag;
      range.hi[d] += lag;
    }
    skewed_ = hull(skewed_, range);
  }
  const index_t rows = extent(skewed_, swept);
  const index_t columns = extent(skewed_, banded);
  const index_t line = volume(skewed_) / rows / columns;
  const index_t line_bytes = line * static_cast<index_t>(chain.bytes_of_a_cell());
  const index_t live_rows = chain.members().back().lag + 3;
  const index_t widest =
      std::max(static_cast<index_t>(cache_bytes) / (live_rows * line_bytes), least_band_width);
  bands_ = std::vector<band>(round_up<index_t>(divide_up(columns, widest), threads));

  const index_t width = divide_up(columns, std::ssize(bands_));
  const index_t least_depth = tiles_for_each_thread * threads;
  height_ = std::max<index_t>(std::min(tile_iterations / (width * line), rows / least_depth), 1);
  depth_ = divide_up(rows, height_);
  is_efficient_ = 2 * width >= least_band_width && width * line_bytes >= least_stretch_bytes &&
                  rows >= least_depth;
}

/// The pool hands the bands out in order, so the one that a thread waits for has been begun.
void wavefront::run(host_pool& pool) {
  pool.for_each(bands_.size(), [this](std::size_t number) { run_band(number); });
}

void wavefront::run_band(std::size_t number) {
  const row_run rows = rows_in(skewed_, chain_.first().swept);
  const row_run all = rows_in(skewed_, chain_.first().banded);
  const auto start_of = [&](std::size_t which) {
    return all.lo + (all.hi - all.lo) * static_cast<index_t>(which) / std::ssize(bands_);
  };
  const row_run columns{start_of(number), start_of(number + 1)};
  for (std::size_t tile = 0; tile < depth_; ++tile) {
    if (number > 0) {
      spin_until(
          [&] { return bands_[number - 1].tiles_done.load(std::memory_order_acquire) > tile; });
    }
    const index_t first = rows.lo + static_cast<index_t>(tile) * height_;
    for (std::size_t member = 0; member < loops_.size(); ++member)
      run_tile(member, {first, first + height_}, columns);
    bands_[number].tiles_done.store(tile + 1, std::memory_order_release);
  }
}

void wavefront::run_tile(std::size_t member, row_run rows, row_run columns) {
  operation& op = *chain_.members()[member].op;
  const index_t lag = chain_.members()[member].lag;
  const large_loop& loop = *large_loop::of(op);
  const region moved = with_rows(with_rows(loop.range, loop.swept, {rows.lo - lag, rows.hi - lag}),
                                 loop.banded, {columns.lo - lag, columns.hi - lag});
  if (!overlap(moved, loop.range) || loops_[member].is_stopped.load(std::memory_order_relaxed))
    return;
  const loop_part tile{intersection(moved, loop.range)};
  const body_scope scope(op);
  try {
    const body_holder own(*op.forms, [&](void* to) { op.forms->make_part(to, op.body, tile); });
    op.forms->host(own.get(), op.payload, 0, volume(tile.range));
  } catch (...) {
    stop(member, std::current_exception());
  }
}

/// A tile that would read what this one has left undone comes after it, and so sees the flags.
void wavefront::stop(std::size_t member, const std::exception_ptr& problem) {
  const std::scoped_lock held(stopping_);
  if (!loops_[member].problem) loops_[member].problem = problem;
  loops_[member].is_stopped = true;
  const std::span members = chain_.members();
  for (std::size_t earlier = member; earlier < members.size(); ++earlier) {
    for (std::size_t later = earlier + 1; later < members.size(); ++later) {
      if (loops_[earlier].is_stopped && reads_result_of(*members[later].op, *members[earlier].op))
        loops_[later].is_stopped = true;
    }
  }
}

}  // namespace placid::detail
