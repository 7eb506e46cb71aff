// Runs a chain, and then gives each of its loops the outcome that it would have had alone.
#include "execute/host/cache_tiler.hpp"

#include "execute/executor.hpp"
#include "execute/host/wavefront.hpp"

namespace placid::detail {

namespace {

/// Each thread needs this many iterations in a stage to pay for the wait that ends it.
constexpr index_t band_iterations = 12'000;

/// About what a server's cores have: most of the second level, or that and a share of the third.
/// The reported sizes are no guide, since a virtual machine gives the whole chip's.
std::size_t cache_of(int threads, cache_level level) {
  return (level == cache_level::second ? 1792 * kib : 4 * mib) * std::max(threads, 16);
}

}  // namespace

/// A loop that placement or the virtual clock is timing must run alone.
bool cache_tiler::may_be_tiled(const operation& op) {
  return !op.is_timed && (is_forced_ || !is_large(op.bytes) || gains_.is_promising(op));
}

void cache_tiler::run(operation& op, const std::function<void()>& run_whole) {
  if (may_be_tiled(op)) {
    const cache_level level = gains_.level_to_try(op);
    const host_chain chain(op, cache_of(pool_.threads(), level),
                           [this](const operation& next) { return may_be_tiled(next); });
    if (run_tiled(chain, level)) return;
    gains_.note_untried(op, level);
  }
  const clock::time_point start = clock::now();
  run_whole();
  if (!failures_.find(op.serial)) gains_.note_whole(op, seconds_since(start));
}

bool cache_tiler::run_tiled(const host_chain& chain, cache_level level) {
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
  gains_.note_tiled(chain, level, seconds_since(start));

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
