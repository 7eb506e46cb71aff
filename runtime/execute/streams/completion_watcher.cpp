// Polls the lanes that something is waiting for.
#include "execute/streams/completion_watcher.hpp"

#include <algorithm>

namespace placid::detail {

namespace {

/// How soon the thread notices that a caller has stopped polling.
constexpr std::chrono::microseconds relieved_nap(50);

}  // namespace

void completion_watcher::watch(operation& op, lane_point point) {
  point.where->expect(point.sequence);
  std::unique_lock held(lock_);
  auto found = std::ranges::find(lanes_, point.where, &watched_lane::where);
  if (found == lanes_.end()) found = lanes_.insert(found, {point.where, {}});
  found->entries.push({point.sequence, &op});
  ++watched_;
  if (!std::exchange(asleep_, false)) return;
  if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
  held.unlock();
  wake_.notify_one();
}

bool completion_watcher::collect(void (*release)(operation&, operation**), operation** keep) {
  const std::unique_lock turn(collecting_, std::try_to_lock);
  if (!turn) return false;

  std::unique_lock held(lock_);
  polled_.clear();
  for (const watched_lane& each : lanes_) {
    if (!each.entries.empty()) polled_.push_back(each.where);
  }
  held.unlock();
  for (lane* each : polled_) {
    each->poll();
    if (failures_.faulted()) each->drain();
  }

  held.lock();
  released_.clear();
  for (auto& [where, entries] : lanes_) {
    for (; !entries.empty() && where->reached(entries.top().sequence); entries.pop()) {
      released_.push_back(entries.top().op);
    }
  }
  watched_ -= released_.size();
  held.unlock();
  for (operation* op : released_) release(*op, keep);
  return !released_.empty();
}

void completion_watcher::serve() {
  for (backoff pace; !stopping_;) {
    if (pollers_.load(std::memory_order_relaxed) > 0) {
      std::this_thread::sleep_for(relieved_nap);
      pace.reset();
    } else if (is_watching() && poll_()) {
      pace.reset();
    } else if (is_watching() || !pace.tired()) {
      pace.pause();
    } else {
      std::unique_lock held(lock_);
      asleep_ = !is_watching();
      wake_.wait(held, [this] { return !asleep_ || stopping_; });
      pace.reset();
    }
  }
}

void completion_watcher::stop() {
  {
    const std::scoped_lock held(lock_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

}  // namespace placid::detail
