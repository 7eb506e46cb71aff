// Joins spans that overlap, and folds the earliest when there are too many.
#include "observe/busy_time.hpp"

#include <algorithm>

namespace placid::detail {

namespace {

constexpr std::size_t most_recent_spans = 1 << 14;

}  // namespace

void busy_time::join() {
  std::ranges::sort(recent_);
  std::size_t kept = 0;
  for (const auto& [start, end] : recent_) {
    if (kept > 0 && start <= recent_[kept - 1].second) {
      recent_[kept - 1].second = std::max(recent_[kept - 1].second, end);
    } else {
      recent_[kept++] = {start, end};
    }
  }
  recent_.resize(kept);
}

void busy_time::add(nanoseconds start, nanoseconds end) {
  if (start < folded_until_) {
    // It fills the gaps that it covers, which are taken to be spread evenly.
    const auto length = static_cast<double>(folded_until_ - folded_from_);
    const double idle = length > 0 ? 1 - static_cast<double>(folded_) / length : 0;
    const nanoseconds covered = std::min(end, folded_until_) - std::max(start, folded_from_);
    folded_ +=
        static_cast<nanoseconds>(idle * static_cast<double>(std::max<nanoseconds>(covered, 0)));
    folded_ += std::max<nanoseconds>(std::min(end, folded_from_) - start, 0);
    folded_from_ = std::min(folded_from_, start);
    start = folded_until_;
  }
  if (start < end) recent_.emplace_back(start, end);
  if (recent_.size() < most_recent_spans) return;
  join();
  if (recent_.size() < most_recent_spans / 2) return;
  if (folded_until_ == 0) folded_from_ = recent_.front().first;
  const auto kept = recent_.end() - most_recent_spans / 8;
  for (auto each = recent_.begin(); each != kept; ++each) folded_ += each->second - each->first;
  folded_until_ = std::prev(kept)->second;
  recent_.erase(recent_.begin(), kept);
}

nanoseconds busy_time::total() {
  join();
  nanoseconds sum = folded_;
  for (const auto& [start, end] : recent_) sum += end - start;
  return sum;
}

}  // namespace placid::detail
