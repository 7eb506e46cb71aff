// Runs a chain of host loops tile by tile, so that each tile stays in its thread's cache.
#pragma once

#include <atomic>
#include <exception>
#include <vector>

#include "execute/host/host_chain.hpp"
#include "execute/host/host_pool.hpp"

namespace placid::detail {

/// One dimension is cut into *bands*, and a thread sweeps a band along the other. Both are skewed
/// by the loops' lags, so a tile needs only the one before it in its own band and in the band
/// before. The threads thus follow each other at a distance of one tile.
class wavefront {
public:
  /// A thread's share of the data may take `cache_bytes`.
  wavefront(const host_chain& chain, int threads, std::size_t cache_bytes);

  /// Whether every thread would be busy nearly all the time, with lines that are long enough.
  [[nodiscard]] bool is_efficient() const { return is_efficient_; }
  [[nodiscard]] std::size_t tiles() const { return bands_.size() * depth_; }

  /// A loop stops once its body throws, and so do those that read its results.
  void run(host_pool& pool);
  /// What the body of a member threw, or null.
  [[nodiscard]] std::exception_ptr problem_of(std::size_t member) const {
    return loops_[member].problem;
  }

private:
  struct loop_state {
    std::atomic<bool> is_stopped{false};
    std::exception_ptr problem;
  };
  struct alignas(cache_line) band {
    std::atomic<std::size_t> tiles_done{0};
  };

  void run_band(std::size_t number);
  void run_tile(std::size_t member, row_run rows, row_run columns);
  void stop(std::size_t member, const std::exception_ptr& problem);

  const host_chain& chain_;
  region skewed_;  // around all the loops, each moved by its lag
  std::vector<band> bands_;
  index_t height_ = 0;     // of a tile
  std::size_t depth_ = 0;  // tiles in a band
  bool is_efficient_ = false;
  std::vector<loop_state> loops_;
  spin_mutex stopping_;
};

}  // namespace placid::detail
