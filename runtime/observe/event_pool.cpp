// Finds the events that are no longer in use, and makes them new.
#include "observe/event_pool.hpp"

#include <algorithm>
#include <mutex>

namespace placid::detail {

namespace {

constexpr std::size_t most_ready = 16384;

/// use_count() alone does not synchronise. Copying the pointer does, and so orders this thread
/// after those that released the event.
bool is_unused(const event_pointer& retired) {
  return retired.use_count() == 1 && event_pointer(retired).use_count() == 2;
}

void renew(event& used) {
  std::string reads = std::move(used.reads);
  std::string writes = std::move(used.writes);
  std::vector<event_pointer> after = std::move(used.after);
  std::destroy_at(&used);
  event& made = *std::construct_at(&used);
  (made.reads = std::move(reads)).clear();
  (made.writes = std::move(writes)).clear();
  if (after.capacity() <= 16) made.after = std::move(after);
}

/// Another core wrote it last, and fetching it takes as long as planning a task.
void prefetch(const event& next) {
  for (std::size_t offset = 0; offset < sizeof next + cache_line; offset += cache_line)
    __builtin_prefetch(reinterpret_cast<const char*>(&next) + std::min(offset, sizeof next - 1), 1);
}

}  // namespace

event_pointer event_pool::take() {
  if (local_.empty()) {
    const std::scoped_lock held(lock_);
    std::swap(local_, ready_);
  }
  if (local_.empty()) return std::make_shared<event>();
  event_pointer taken = std::move(local_.back());
  local_.pop_back();
  if (local_.size() > 1) {
    prefetch(*local_.end()[-2]);
    __builtin_prefetch(local_.back()->reads.data(), 1);
    __builtin_prefetch(local_.back()->after.data(), 1);
  }
  return taken;
}

void event_pool::recycle() {
  for (std::vector<event_pointer>& generation : given_) {
    for (event_pointer& each : generation) {
      if (is_unused(each)) renew(*renewed_.emplace_back(std::move(each)));
    }
    std::erase(generation, nullptr);
  }
  given_.back().clear();
  std::ranges::rotate(given_, given_.end() - 1);
  if (const std::scoped_lock held(lock_); ready_.size() < most_ready)
    std::ranges::move(renewed_, std::back_inserter(ready_));
  renewed_.clear();
}

}  // namespace placid::detail
