// Skews consecutive loops, so that a tile can pass through all of them while it is resident.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "chains/window_sizes.hpp"
#include "execute/chain_end.hpp"
#include "geometry/skew.hpp"

namespace placid::detail {

/// Each loop has a *lag*. A row of it is in the tile numbered (depth + lag) / tile_rows, and within
/// a tile the loops run in order. A loop lags behind each one that it conflicts with by the sum of
/// their reaches, so every iteration comes after those that it came after in the program.
class chain_tiling {
public:
  /// When a slice runs.
  struct turn {
    std::size_t tile;
    std::size_t front;
  };
  struct loop_tiles {
    loop_cut cut;
    std::vector<turn> turns;  // by slice
  };

  /// Calls accept() and then adds the loop, or else returns why it cannot, with nothing changed. A
  /// first loop that does not fit by itself is always taken.
  std::optional<chain_end> add(const loop_outline& loop, const fit_check& budgets,
                               const std::function<void()>& accept);

  [[nodiscard]] std::span<const loop_outline> loops() const { return loops_; }
  /// If not, there is just one loop. It keeps its slices, and the evictor finds memory for them.
  [[nodiscard]] bool has_windows() const { return shape_.has_windows; }
  /// As window_sizes::needs.
  [[nodiscard]] std::vector<std::pair<place_id, std::size_t>> needs() const {
    return shape_.sizes.needs(*shape_.order, shape_.tile_rows);
  }
  [[nodiscard]] loop_tiles tiles_of(std::size_t loop) const;

private:
  /// How the loops so far have used one array.
  struct array_uses {
    std::optional<int> dimension{};  // if any use is relative
    bool is_combined = false;
    array_skew skew{};
  };

  /// All that a further loop changes.
  struct shape {
    std::unordered_map<const array_state*, array_uses> arrays;
    window_sizes sizes;
    row_run rows{};               // of all the loops
    std::vector<index_t> starts;  // but for those at the ends of `rows`
    bool starts_at_end = false;
    std::optional<sweep> order;
    index_t tile_rows = 0;
    std::size_t parts = 0;
    bool has_windows = false;
  };

  [[nodiscard]] std::optional<chain_end> conflict_with(const loop_outline& loop) const;
  /// Returns the loop's lag.
  index_t place_behind(shape& chain, const loop_outline& loop) const;
  static void choose_sweep(shape& chain, const loop_outline& loop);

  std::vector<loop_outline> loops_;
  std::vector<index_t> lags_;
  shape shape_;
};

}  // namespace placid::detail
