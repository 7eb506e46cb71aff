// The loops that are being held, in case the next can be tiled with them.
#pragma once

#include <memory>
#include <vector>

#include "call/owned_call.hpp"
#include "chains/chain_tiling.hpp"

namespace placid::detail {

struct held_loop {
  std::unique_ptr<owned_call> call;
  section::pointer within;
};

/// They have passed their checks. Any session that might look at cells first ends the chain.
struct open_chain {
  chain_tiling tiling;
  std::vector<held_loop> calls;
  /// One of the loops does not fit by itself. Otherwise they may yet run whole.
  bool needs_tiles = false;
  /// Of the engine's timer, since the last loop if it needs tiles, and else since the first.
  int ticks = 0;

  [[nodiscard]] bool names(const array_state* array) const {
    return std::ranges::any_of(tiling.loops(), [array](const loop_outline& loop) {
      return std::ranges::count(loop.uses, array, &loop_outline::use::array) > 0;
    });
  }
};

}  // namespace placid::detail
