// A oneTBB task arena behind plain function pointers.
#include "execute/host/arena.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <climits>

namespace placid::detail {

namespace {

int allowed_threads() {
  return static_cast<int>(std::min<std::size_t>(
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism), INT_MAX));
}

int threads_for(int wanted, const tbb::task_arena* borrowed) {
  if (borrowed != nullptr)
    return wanted > 0 ? std::min(wanted, borrowed->max_concurrency()) : borrowed->max_concurrency();
  // oneTBB prints a warning if it is asked for more. Even on one core it lends one worker.
  if (wanted > 0) return std::min(wanted, std::max(allowed_threads(), 2));
  return std::min(allowed_threads(), tbb::this_task_arena::max_concurrency());
}

/// A body that waits for oneTBB work of its own must not pick up another of our entries meanwhile.
void call_isolated(arena::entry function, void* context) {
  tbb::this_task_arena::isolate([=] { function(context); });
}

}  // namespace

struct arena::state {
  state(int threads, tbb::task_arena* borrowed)
      : own(threads, 1), slots(borrowed != nullptr ? *borrowed : own) {}

  tbb::task_arena own;
  tbb::task_arena& slots;
  /// Isolated, so that cancelling the caller's own oneTBB work does not cancel ours.
  tbb::task_group_context context{tbb::task_group_context::isolated};
  tbb::task_group enqueued{context};
};

arena::arena(int threads, void* borrowed)
    : threads_(threads_for(threads, static_cast<tbb::task_arena*>(borrowed))),
      state_(std::make_unique<state>(threads_, static_cast<tbb::task_arena*>(borrowed))) {
  state_->slots.initialize();
}

arena::~arena() = default;

void arena::enqueue(entry function, void* context) {
  state_->slots.enqueue(state_->enqueued.defer([=] { call_isolated(function, context); }));
}

void arena::join(entry function, void* context) {
  state_->slots.execute([=] { call_isolated(function, context); });
}

void arena::drain() {
  state_->slots.execute([this] { state_->enqueued.wait(); });
}

}  // namespace placid::detail
