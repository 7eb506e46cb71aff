// Runs a chain of host loops tile by tile, so that each tile stays in the threads' caches.
#pragma once

#include <atomic>
#include <exception>
#include <vector>

#include "execute/host/host_chain.hpp"
#include "execute/host/host_pool.hpp"

namespace placid::detail {

/// A tile is a few rows, and each loop runs its share of a tile in one *stage*. Every thread takes
/// one *band* of each stage, always the same if it can. A body may use any cell of a row, so a
/// stage begins only once the one before has ended in every band.
class wavefront {
public:
  /// A band of a tile has at least `iterations`, if the rows allow.
  wavefront(const host_chain& chain, int threads, index_t iterations);

  /// Whether there are enough tiles for a gain, with bands that are not too narrow.
  [[nodiscard]] bool is_efficient() const { return is_efficient_; }
  [[nodiscard]] std::size_t tiles() const { return tiles_; }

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
  struct stage {
    std::size_t member;
    row_run rows;
  };
  struct alignas(cache_line) band {
    std::atomic<std::size_t> stages_taken{0};
  };

  void serve(std::size_t own_band);
  void run_band(const stage& of, std::size_t number);
  void stop(std::size_t member, const std::exception_ptr& problem);

  const host_chain& chain_;
  row_run columns_;  // of all the loops
  std::size_t tiles_ = 0;
  bool is_efficient_ = false;
  std::vector<stage> stages_;
  std::vector<band> bands_;
  std::vector<loop_state> loops_;
  spin_mutex stopping_;
  alignas(cache_line) std::atomic<std::size_t> bands_done_{0};  // in all the stages
};

}  // namespace placid::detail
