// A chain whose slices have been lowered, and that is planned tile by tile.
#pragma once

#include <unordered_set>
#include <vector>

#include "chains/open_chain.hpp"
#include "chains/part_verdicts.hpp"
#include "lower/lowering.hpp"

namespace placid::detail {

/// Its three methods are called in order: plan_start(), plan_tile() for each tile, and plan_end()
/// for each loop. After a deferral, the same call goes on from where it stopped.
class tiled_chain {
public:
  /// The calls must last until the end has been planned.
  tiled_chain(const chain_tiling& tiling, std::span<const held_loop> calls, lowering& lowerer);

  [[nodiscard]] std::size_t tiles() const { return tiles_.size(); }

  /// Evicts enough for the windows, so that the evictor need not choose among those.
  deferral plan_start(planner& plans);
  deferral plan_tile(planner& plans, std::size_t number);
  /// Combines the loop's results, and counts it as a task.
  deferral plan_end(planner& plans, std::size_t loop);

private:
  struct slice {
    std::size_t loop;
    std::size_t part;
    std::size_t front;
    step* lowered;
  };
  struct window {
    array_state* array;
    place_id place;
    region box;

    friend bool operator==(const window&, const window&) = default;
  };
  struct window_hash {
    std::size_t operator()(const window& each) const {
      return hash_of(each.box, reinterpret_cast<std::uintptr_t>(each.array));
    }
  };
  struct tile {
    std::vector<slice> slices;
    std::vector<window> windows;  // in the order of their first use, in which they are evicted
    std::unordered_set<window, window_hash> window_set;
  };

  void lay_out_windows(std::span<const loop_outline> loops);
  /// Those of the tiles before `end` that no tile from there to `last` has too.
  deferral evict_windows(planner& plans, std::size_t end, std::size_t last);

  std::vector<work> loops_;
  std::vector<tile> tiles_;
  part_verdicts verdicts_;
  std::vector<std::pair<place_id, std::size_t>> needs_;
  // How far planning has come.
  std::size_t loops_set_up_ = 0;
  std::size_t slices_done_ = 0;  // of the tile at hand
  std::size_t tiles_evicted_ = 0;
};

}  // namespace placid::detail
