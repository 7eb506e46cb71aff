// Slices are ordinary steps, so coherence moves their cells. The chain only says which copies they
// use, and when those go.
#include "chains/tiled_chain.hpp"

#include <map>

namespace placid::detail {

namespace {

/// The windows of one array at one front of a place.
struct window_track {
  int dimension;
  std::map<std::size_t, region> by_tile{};

  /// Gives them all one size, since only then can a block pass straight from one to another.
  void equalise() {
    region all = by_tile.begin()->second;
    index_t rows = 0;
    for (const auto& [tile, box] : by_tile) {
      all = hull(all, box);
      rows = std::max(rows, extent(box, dimension));
    }
    for (auto& [tile, box] : by_tile) {
      const index_t first = std::min(box.lo[dimension], all.hi[dimension] - rows);
      box = with_rows(all, dimension, {first, first + rows});
    }
  }
};

/// Evicts what it can. Whatever stays is left to the evictor, whose failure then belongs to a task.
template <class Evict>
deferral trying(Evict evict) try {
  return evict();
} catch (const error&) {
  return {};
}

}  // namespace

tiled_chain::tiled_chain(const chain_tiling& tiling, std::span<const held_loop> calls,
                         lowering& lowerer)
    : verdicts_(tiling.loops()) {
  loops_.reserve(calls.size());
  for (const auto& [call, within] : calls) {
    const std::size_t loop = loops_.size();
    const auto [cut, turns] = tiling.tiles_of(loop);
    work& lowered = loops_.emplace_back(std::exchange(lowerer.lower_slices(call->view(), cut), {}));
    lowered.own_spaces();
    lowered.set_section(within);
    // That also lets accesses share a copy, where they only fit in that way.
    if (!tiling.has_windows()) lowerer.builder.budgets.check_in_turn(lowered);
    for (std::size_t i = 0; i < turns.size(); ++i) {
      tiles_.resize(std::max(tiles_.size(), turns[i].tile + 1));
      tiles_[turns[i].tile].slices.push_back(
          {loop, cut.slices[i].part, turns[i].front, &lowered.main_steps()[i]});
    }
  }
  std::erase_if(tiles_, [](const tile& each) { return each.slices.empty(); });
  if (!tiling.has_windows()) return;
  lay_out_windows(tiling.loops());
  needs_ = tiling.needs();
}

void tiled_chain::lay_out_windows(std::span<const loop_outline> loops) {
  std::map<std::tuple<const array_state*, std::size_t, std::size_t, std::size_t>, window_track>
      tracks;
  const auto for_each_request = [&](auto visit) {
    for (std::size_t number = 0; number < tiles_.size(); ++number) {
      for (const slice& each : tiles_[number].slices) {
        const loop_outline& loop = loops[each.loop];
        for (request& wanted : each.lowered->requests) {
          const loop_outline::use* use = loop.first_use_of(wanted.array);
          if (use == nullptr || use->kind != loop_outline::use::form::relative || wanted.is_empty ||
              !wanted.place.is_device())
            continue;
          const std::tuple key(wanted.array, loop.parts[each.part].place, wanted.place.index(),
                               each.front);
          window_track& track = tracks.try_emplace(key, window_track{use->dimension}).first->second;
          visit(tiles_[number], wanted,
                track.by_tile.try_emplace(number, wanted.room).first->second);
        }
      }
    }
  };
  for_each_request(
      [](tile& /*of*/, const request& wanted, region& box) { box = hull(box, wanted.room); });
  for (auto& [key, track] : tracks) track.equalise();
  for_each_request([](tile& of, request& wanted, const region& box) {
    wanted.room = box;
    wanted.is_window = true;
    const window own{wanted.array, wanted.place, box};
    if (of.window_set.insert(own).second) of.windows.push_back(own);
  });
}

deferral tiled_chain::evict_windows(planner& plans, std::size_t end, std::size_t last) {
  const std::span staying = std::span(tiles_).first(std::min(last + 1, tiles_.size())).subspan(end);
  for (; tiles_evicted_ < end; ++tiles_evicted_) {
    for (const window& each : tiles_[tiles_evicted_].windows) {
      const auto has_it = [&](const tile& later) { return later.window_set.contains(each); };
      if (std::ranges::any_of(staying, has_it)) continue;
      const deferral wait = trying(
          [&] { return plans.data().eviction().evict_window(*each.array, each.place, each.box); });
      if (wait) return wait;
    }
  }
  return {};
}

deferral tiled_chain::plan_start(planner& plans) {
  for (const std::pair<place_id, std::size_t>& need : needs_) {
    const deferral wait =
        trying([&] { return plans.data().eviction().clear_room(need.first, need.second); });
    if (wait) return wait;
  }
  needs_.clear();
  for (; loops_set_up_ < loops_.size(); ++loops_set_up_) {
    work& loop = loops_[loops_set_up_];
    const std::span<step> steps = loop.phases[setup_phase].steps;
    for (; loop.steps_done < steps.size(); ++loop.steps_done) {
      const deferral wait = plans.steps().as_later_task(
          loops_set_up_, [&] { return plans.plan_alone(steps[loop.steps_done]); });
      if (wait) return wait;
    }
    loop.phases_done = combining_phase;
    loop.steps_done = 0;
  }
  return {};
}

deferral tiled_chain::plan_tile(planner& plans, std::size_t number) {
  const std::size_t first_resident =
      number + 1 - std::min(number + 1, window_sizes::resident_tiles);
  if (const deferral wait = evict_windows(plans, first_resident, number)) return wait;
  const std::span<const slice> slices = tiles_[number].slices;
  for (; slices_done_ < slices.size(); ++slices_done_) {
    const slice& next = slices[slices_done_];
    const deferral wait =
        plans.steps().as_later_task(next.loop, [&] { return plans.plan_alone(*next.lowered); });
    if (wait) return wait;
    verdicts_.note_slice(next.loop, next.part, plans.graph().last_planned());
  }
  slices_done_ = 0;
  return {};
}

deferral tiled_chain::plan_end(planner& plans, std::size_t loop) {
  if (const deferral wait = evict_windows(plans, tiles_.size(), tiles_.size())) return wait;
  if (const deferral wait = plans.plan(loops_[loop])) return wait;
  verdicts_.plan(plans, loop);
  return {};
}

}  // namespace placid::detail
