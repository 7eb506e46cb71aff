// Cuts a loop into stretches for the host's threads, and times the first of them.
#include "execute/host/loop_sharing.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "execute/bodies/body_scope.hpp"
#include "execute/executor.hpp"

namespace placid::detail {

namespace {

/// A loop shorter than this is not worth another thread's cache misses.
constexpr float shared_loop_nanoseconds = 10'000;
constexpr index_t stretches_per_thread = 4;

/// An interrupt must not make a short loop look long. It would then be shared, and go on looking
/// long, since its data would move between cores. So a short run raises the cost by half at most.
void note_iteration_cost(std::atomic<float>& cost, float nanoseconds, index_t iterations) {
  constexpr float longest_interrupt = 200'000;
  const float before = cost.load(std::memory_order_relaxed);
  const float now = nanoseconds / static_cast<float>(iterations);
  const bool is_doubted = before > 0 && nanoseconds < longest_interrupt;
  cost.store(is_doubted ? std::min(now, 1.5F * before) : now, std::memory_order_relaxed);
}

}  // namespace

/// An iteration may take a nanosecond or a second, so their number says little. A body's first run
/// is therefore always shared.
void run_host_loop(operation& loop, host_pool& pool) {
  std::atomic<float>& cost = *loop.forms->iteration_cost;
  const float expected = expected_nanoseconds(loop);
  const bool alone = pool.threads() == 1 || (expected > 0 && expected < shared_loop_nanoseconds);
  const index_t length =
      divide_up(loop.iterations, alone ? 1 : stretches_per_thread * pool.threads());
  operation_timer* const timer = loop.is_seen ? loop.owner->observed_by() : nullptr;
  const auto run_stretch = [&, leader = std::this_thread::get_id()](std::size_t i) {
    const body_scope scope(loop);
    const bool is_helper =
        timer != nullptr && !timer->is_virtual() && std::this_thread::get_id() != leader;
    const nanoseconds help_start = is_helper ? timer->now() : 0;
    const index_t begin = static_cast<index_t>(i) * length;
    const clock::time_point start = clock::now();
    loop.forms->host(loop.body, loop.payload, begin, std::min(begin + length, loop.iterations));
    if (is_helper) timer->add({shared_span::kind::help, timer->since(help_start), {loop.seen}});
    if (i != 0) return;
    const std::chrono::duration<float, std::nano> took = clock::now() - start;
    note_iteration_cost(cost, took.count(), length);
  };
  pool.for_each(divide_up(loop.iterations, length), std::cref(run_stretch));
}

}  // namespace placid::detail
