// Decides whether a large loop runs whole, or in tiles together with those that follow it.
#pragma once

#include "execute/failure_log.hpp"
#include "execute/host/host_pool.hpp"
#include "execute/host/tiling_gains.hpp"

namespace placid::detail {

class cache_tiler {
public:
  cache_tiler(failure_log& failures, host_pool& pool) : failures_(failures), pool_(pool) {}

  /// For a loop whose accesses name so many bytes.
  [[nodiscard]] bool is_large(std::size_t bytes) const { return bytes >= least_bytes_; }
  [[nodiscard]] bool may_begin_chain(const operation& op) const {
    return op.iterations > 1 && large_loop::of(op) != nullptr && is_large(op.bytes);
  }

  /// Such a loop is ready. This calls run_whole(), or else leaves it and some of its successors
  /// marked as `has_run`, with their failures in the log.
  void run(operation& op, const std::function<void()>& run_whole);

  /// For tests, before any loop: makes every chain that is possible, however small and slow, in
  /// tiles of one row.
  void force() {
    is_forced_ = true;
    least_bytes_ = 0;
  }

private:
  bool may_be_tiled(const operation& op);
  /// Returns false, with nothing run, if tiles are not worth trying.
  bool run_tiled(const host_chain& chain, cache_level level);

  failure_log& failures_;
  host_pool& pool_;
  tiling_gains gains_;
  std::size_t least_bytes_ = 32 * mib;
  bool is_forced_ = false;
};

}  // namespace placid::detail
