// Runs a chain, and then gives each of its loops the outcome that it would have had alone.
#include "execute/host/cache_tiler.hpp"

#include "execute/executor.hpp"
#include "execute/host/wavefront.hpp"

namespace placid::detail {

namespace {

/// So many iterations for each thread pay for the wait that ends a stage.
constexpr index_t band_iterations = 12'000;

/// Most of the second level of a server's cores, since many of them get little more from the third
/// than from memory. A few cores can use the third. The reported sizes are no guide, since a
/// virtual machine gives the whole chip's.
std::size_t cache_of(int threads) {
  return 1792 * kib * std::max(threads, 16);
}

}  // namespace

/// Placement and the virtual clock time a loop by itself.
bool cache_tiler::may_be_tiled(const operation& op) {
  return !op.is_timed && (is_forced_ || !is_large(op.bytes) || gains_.is_promising(op));
}

void cache_tiler::run(operation& op, const std::function<void()>& run_whole) {
  if (may_be_tiled(op) &&
      run_tiled(host_chain(op, cache_of(pool_.threads()),
                           [this](const operation& next) { return may_be_tiled(next); })))
    return;
  const clock::time_point start = clock::now();
  run_whole();
  if (!failures_.find(op.serial)) gains_.note_whole(op, seconds_since(start));
}

bool cache_tiler::run_tiled(const host_chain& chain) {
  const std::span members = chain.members();
  const auto has_spoiled_input = [this](const host_chain::member& each) {
    return failures_.inherit(*each.op);
  };
  const auto is_large_member = [this](const host_chain::member& each) {
    return is_large(each.op->bytes);
  };
  if (std::ranges::count_if(members, is_large_member) < 2 || failures_.faulted() ||
      std::ranges::any_of(members, has_spoiled_input))
    return false;
  wavefront tiles(chain, pool_.threads(), is_forced_ ? 1 : band_iterations);
  if (!is_forced_ && !tiles.is_efficient()) return false;

  operation_timer* const timer = members.front().op->owner->observed_by();
  const bool is_traced = timer != nullptr && !timer->is_virtual();
  const nanoseconds seen_at = is_traced ? timer->now() : 0;
  const clock::time_point start = clock::now();
  tiles.run(pool_);
  gains_.note_tiled(chain, seconds_since(start));

  run_records seen;
  for (std::size_t i = 0; i < members.size(); ++i) {
    operation& op = *members[i].op;
    if (!failures_.skips(op) && tiles.problem_of(i)) failures_.record(op, tiles.problem_of(i));
    op.has_run = true;
    if (!is_traced || !op.is_seen) continue;
    op.is_seen = false;
    seen.push_back(op.seen);
  }
  if (!seen.empty()) {
    timer->add({shared_span::kind::chain, timer->since(seen_at), std::move(seen), tiles.tiles(),
                chain.ended_by()});
  }
  return true;
}

}  // namespace placid::detail
