// The stages of a chain, and the threads' way through them.
#include "execute/host/wavefront.hpp"

#include "execute/bodies/body_holder.hpp"
#include "execute/bodies/body_scope.hpp"

namespace placid::detail {

namespace {

/// Shorter stretches of memory defeat the processor's prefetching.
constexpr index_t least_stretch = 128;
constexpr std::size_t least_efficient_tiles = 16;

bool reads_result_of(const operation& later, const operation& earlier) {
  return std::ranges::count(later.inputs, earlier.serial) > 0;
}

}  // namespace

wavefront::wavefront(const host_chain& chain, int threads, index_t iterations)
    : chain_(chain), bands_(threads), loops_(chain.members().size()) {
  const std::span members = chain.members();
  const int swept = chain.first().swept;
  region all = chain.first().range;
  for (const host_chain::member& each : members) all = hull(all, large_loop::of(*each.op)->range);
  columns_ = rows_in(all, chain.first().banded);
  const index_t in_band = divide_up(volume(all) / extent(all, swept), threads);
  const index_t height = divide_up(iterations, in_band);
  for (index_t first = all.lo[swept]; first < all.hi[swept] + members.back().lag; first += height) {
    ++tiles_;
    for (std::size_t member = 0; member < members.size(); ++member) {
      const row_run own = rows_in(large_loop::of(*members[member].op)->range, swept);
      const index_t start = first - members[member].lag;
      const row_run rows{std::max(start, own.lo), std::min(start + height, own.hi)};
      if (rows.lo < rows.hi) stages_.push_back({member, rows});
    }
  }
  is_efficient_ = tiles_ >= least_efficient_tiles && in_band >= least_stretch &&
                  columns_.hi - columns_.lo >= threads;
}

void wavefront::run(host_pool& pool) {
  pool.for_each(bands_.size(), [this](std::size_t number) { serve(number); });
}

/// Some threads may be busy elsewhere, so one that has done its own band takes any that are left.
void wavefront::serve(std::size_t own_band) {
  const std::size_t count = bands_.size();
  const auto current = [&] { return bands_done_.load(std::memory_order_acquire) / count; };
  for (std::size_t now = current(); now < stages_.size(); now = current()) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t number = (own_band + i) % count;
      std::atomic<std::size_t>& taken = bands_[number].stages_taken;
      std::size_t expected = now;
      if (taken.load(std::memory_order_relaxed) != now ||
          !taken.compare_exchange_strong(expected, now + 1, std::memory_order_relaxed))
        continue;
      run_band(stages_[now], number);
      bands_done_.fetch_add(1, std::memory_order_release);
      // The others mostly end at the same moment, and looking at their bands would slow them.
      for (int spins = 0; spins < 64 && current() == now; ++spins) relax_cpu();
      if (current() != now) break;
    }
    if (current() == now) spin_until([&] { return current() != now; });
  }
}

void wavefront::run_band(const stage& of, std::size_t number) {
  const std::size_t member = of.member;
  operation& op = *chain_.members()[member].op;
  const large_loop& loop = *large_loop::of(op);
  const auto start_of = [&](std::size_t which) {
    return columns_.lo +
           (columns_.hi - columns_.lo) * static_cast<index_t>(which) / std::ssize(bands_);
  };
  const region cells = with_rows(with_rows(loop.range, loop.swept, of.rows), loop.banded,
                                 {start_of(number), start_of(number + 1)});
  const loop_part tile{intersection(cells, loop.range)};
  if (is_empty(tile.range) || loops_[member].is_stopped.load(std::memory_order_relaxed)) return;
  const body_scope scope(op);
  try {
    const body_holder own(*op.forms, [&](void* to) { op.forms->make_part(to, op.body, tile); });
    op.forms->host(own.get(), op.payload, 0, volume(tile.range));
  } catch (...) {
    stop(member, std::current_exception());
  }
}

/// What would read the cells that are left undone is in a later stage, and so sees the flags.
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
