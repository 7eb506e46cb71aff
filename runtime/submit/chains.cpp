// A chain that has ended goes to the pending queue, as one entry for each tile and each loop.
#include "submit/chains.hpp"

#include "chains/tiled_chain.hpp"
#include "chains/traffic_estimate.hpp"
#include "submit/flow_control.hpp"
#include "submit/submit.hpp"

namespace placid::detail {

namespace {

/// Ending a chain early costs a whole sweep over the link, so a short pause does not.
constexpr int ticks_to_end_chain = 16;
/// A loop that fits begins a chain only if it needs more than a device's limit divided by this.
constexpr std::size_t small_share = 32;

/// The loop has just been lowered.
bool may_be_chained(const split_call& split) {
  return split.lowered.slice_rows > 0 ||
         (may_be_cut(split) && std::ranges::none_of(split.whole.uses, &access_use::reduces));
}

bool is_large(const work& lowered, const fit_check& budgets) {
  return std::ranges::any_of(lowered.phases[lowered.main_phase].steps, [&](const step& each) {
    return each.processor.is_device() &&
           each.bytes() > budgets.limit_at(each.processor) / small_share;
  });
}

/// Whether its operations may be planned later, and by another thread.
bool may_be_held(const session& locked) {
  return locked.may_wait() && locked.context.mode == planning::as_usual;
}

/// Returns why the chain cannot take the loop, which has just been lowered.
std::optional<chain_end> hold_loop(session& locked, open_chain& chain, const call_view& call,
                                   int dimension) {
  step_builder& builder = locked->calls.builder;
  const loop_outline outline(locked->calls.last_split(), dimension);
  if (outline.may_wrap_by_hand && outline.slice_rows == 0 && !chain.needs_tiles)
    return chain_end::other_call;
  return chain.tiling.add(outline, builder.budgets, [&] {
    auto kept = std::make_unique<owned_call>(call, true);
    kept->borrow_arrays();
    kept->take_body();
    chain.calls.push_back({std::move(kept), section::current()});
    chain.needs_tiles |= outline.slice_rows > 0;
    if (chain.needs_tiles) chain.ticks = 0;
    builder.checks.commit();
    locked->plans->graph().widen_scopes();
  });
}

void plan_whole(session& locked, std::span<const held_loop> loops) {
  for (const auto& [kept, within] : loops) {
    const call_view call = kept->view();
    try {
      work& lowered = locked->calls.lower(call, {.is_timeless = true});
      lowered.set_section(within);
      plan_or_queue(locked, lowered);
    } catch (...) {
      plan_failure(locked, call, std::current_exception());
    }
  }
}

void queue_tiles(session& locked, const open_chain& chain, chain_end reason) {
  const auto tiled = std::make_shared<tiled_chain>(chain.tiling, chain.calls, locked->calls);
  ++locked->tiled_chains;
  trace_builder* const trace = locked->trace.get();
  const chain_label label =
      trace != nullptr ? trace->note_chain(chain.calls.size(), tiled->tiles(), reason) : nullptr;
  const auto hold = [&](auto action, bool counts_as_task) {
    locked->pending.hold(
        *locked->plans,
        [=](planner& plans) {
          if (trace != nullptr) trace->set_chain(label);
          const scope_exit done([trace] {
            if (trace != nullptr) trace->set_chain(nullptr);
          });
          return action(*tiled, plans);
        },
        counts_as_task);
    note_pending(locked);
  };
  hold([](tiled_chain& all, planner& plans) { return all.plan_start(plans); }, false);
  for (std::size_t tile = 0; tile < tiled->tiles(); ++tile)
    hold([tile](tiled_chain& all, planner& plans) { return all.plan_tile(plans, tile); }, false);
  for (std::size_t loop = 0; loop < chain.calls.size(); ++loop)
    hold([loop](tiled_chain& all, planner& plans) { return all.plan_end(plans, loop); }, true);
}

/// Returns why the open chain cannot take the call.
std::optional<chain_end> offer(session& locked, const call_view& call) {
  if (call.kind != call_kind::loop || !call.has_parts || call.is_indirect || call.is_automatic ||
      !may_be_held(locked))
    return chain_end::other_call;
  const bool is_cut = locked->calls.lower(call).slice_rows > 0;
  const split_call& split = locked->calls.last_split();
  if (!may_be_chained(split)) return chain_end::other_call;
  const int dimension = locked->chain->tiling.loops().front().dimension;
  if (dimension >= split.whole.rank || !divides(call, dimension) ||
      (is_cut && dimension_to_cut(split) != dimension))
    return chain_end::other_dimension;
  return hold_loop(locked, *locked->chain, call, dimension);
}

}  // namespace

void end_chain(session& locked, chain_end reason) {
  const std::unique_ptr<open_chain> chain = std::move(locked->chain);
  if (!chain->needs_tiles &&
      !tiles_save_traffic(chain->tiling.loops(), locked->calls.builder.budgets)) {
    plan_whole(locked, chain->calls);
  } else {
    try {
      queue_tiles(locked, *chain, reason);
    } catch (...) {
      for (const held_loop& each : chain->calls)
        plan_failure(locked, each.call->view(), std::current_exception());
    }
  }
  keep_until_unused(locked, std::make_shared<std::vector<held_loop>>(std::move(chain->calls)));
}

bool begin_chain(session& locked, const call_view& call, const work& lowered) {
  const bool is_cut = lowered.slice_rows > 0;
  if (is_cut && locked.context.mode != planning::as_usual) refuse_capture("they need eviction");
  const split_call& split = locked->calls.last_split();
  if (!is_cut && !(may_be_held(locked) && may_be_chained(split) &&
                   is_large(lowered, locked->calls.builder.budgets)))
    return false;
  auto chain = std::make_unique<open_chain>();
  const int dimension = dimension_to_cut(split);
  if (hold_loop(locked, *chain, call, dimension)) return false;
  const bool may_grow = chain->tiling.has_windows() && may_be_held(locked);
  locked->chain = std::move(chain);
  may_grow ? locked.core.timer.wake() : end_chain(locked, chain_end::alone);
  return true;
}

bool extend_chain(session& locked, const call_view& call) {
  const std::optional<chain_end> reason = offer(locked, call);
  if (!reason) return true;
  const std::size_t tiled_before = locked->tiled_chains;
  end_chain(locked, *reason);
  // Its entries are large, so the queue's own limit would let the caller run too far ahead.
  if (locked->tiled_chains != tiled_before && locked.may_wait()) catch_up(locked);
  return false;
}

void on_chain_tick(session& locked) {
  if (locked->chain && ++locked->chain->ticks > ticks_to_end_chain)
    end_chain(locked, chain_end::pause);
}

}  // namespace placid::detail
