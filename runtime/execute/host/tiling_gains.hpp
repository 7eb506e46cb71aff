// Learns which large loops run faster in tiles than whole.
#pragma once

#include <array>
#include <map>
#include <mutex>

#include "execute/host/host_chain.hpp"

namespace placid::detail {

/// The cache that a chain's tiles must fit in. The third allows longer chains, but other programs
/// may be using it, and then it is no quicker than memory.
enum class cache_level : std::uint8_t { second, third };

/// Tiles gain nothing if a body is slow anyway or the last cache holds all of its data, and they
/// lose if its iterations are uneven. None of that can be told beforehand, so both ways are timed.
/// Any thread may call.
class tiling_gains {
public:
  /// Whether the loop's time is known, and it has not lately been in a chain that lost.
  bool is_promising(const operation& op) {
    const std::scoped_lock held(lock_);
    return record_of(op).runs_to_go == 0;
  }

  /// The level at which chains that begin with this loop have gained more, but now and then the
  /// other level.
  cache_level level_to_try(const operation& op) {
    const std::scoped_lock held(lock_);
    loop_record& known = record_of(op);
    const bool is_third_better = known.shares[1] < known.shares[0];
    const bool tries_other = ++known.chains % chains_between_trials == 0;
    return is_third_better != tries_other ? cache_level::third : cache_level::second;
  }

  /// No chain could be made for that level.
  void note_untried(const operation& op, cache_level level) {
    const std::scoped_lock held(lock_);
    record_of(op).share_with(level) = 1;
  }

  void note_whole(const operation& op, double seconds) {
    const std::scoped_lock held(lock_);
    loop_record& known = record_of(op);
    known.seconds = {seconds, known.seconds[0]};
    if (known.runs_to_go > 0) --known.runs_to_go;
  }

  /// Each loss in a row doubles the number of runs before the loops are tiled again.
  void note_tiled(const host_chain& chain, cache_level level, double seconds) {
    const std::scoped_lock held(lock_);
    double whole = 0;
    for (const host_chain::member& each : chain.members())
      whole += std::ranges::min(record_of(*each.op).seconds);
    record_of(*chain.members().front().op).share_with(level) = seconds / whole;
    const int losses = record_of(*chain.members().front().op).losses;
    for (const host_chain::member& each : chain.members()) {
      loop_record& known = record_of(*each.op);
      known.losses = seconds < whole ? 0 : std::min(losses + 1, most_losses);
      known.runs_to_go = known.losses > 0 ? chain.members().size() << known.losses : 0;
    }
    if (seconds < whole && ++wins_ % wins_between_timings == 0)
      record_of(*chain.members().front().op).runs_to_go = 1;
  }

private:
  static constexpr int most_losses = 8;
  /// A time that was taken while the machine was busy would otherwise make tiles win for ever.
  static constexpr std::size_t wins_between_timings = 17;
  static constexpr unsigned chains_between_trials = 16;
  static constexpr std::size_t most_records = 1024;

  struct loop_record {
    std::array<double, 2> seconds{};  // of its last whole runs
    /// The first run or two touch new pages, and so take too long.
    std::size_t runs_to_go = 3;
    int losses = 0;
    /// The time of its last chain at each level, as a share of the whole loops'. It is 0 at first.
    std::array<double, 2> shares{};
    unsigned chains = 0;

    double& share_with(cache_level level) { return shares[static_cast<std::size_t>(level)]; }
  };

  loop_record& record_of(const operation& op) {
    if (records_.size() > most_records) records_.clear();
    return records_[{op.forms, op.iterations}];
  }

  std::mutex lock_;
  std::size_t wins_ = 0;
  std::map<std::pair<const task_forms*, index_t>, loop_record> records_;
};

}  // namespace placid::detail
