// Notices when a sequence of operations repeats, and whether replaying it pays.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "base/arithmetic.hpp"

namespace placid::detail {

/// A wrong guess costs only time: what a graph does is decided by the operations in it.
class repeat_detector {
public:
  static constexpr std::uint64_t longest_period = 1024;
  /// A graph of this many kernels costs no more for each than a longer one.
  static constexpr std::uint64_t least_batch = 64;

  /// Takes the next operation's pattern. Returns whether it should be held for a graph.
  bool note(std::uint64_t pattern) {
    // Each pattern lingers in this for 64 steps, so an equal value suggests an equal stretch.
    recent_ = (recent_ << 1U) ^ scrambled(pattern);
    std::uint64_t& seen_at = seen_at_[scrambled(recent_) >> 52U];
    if (history_[(count_ - period_) % longest_period] == pattern) {
      ++streak_;
    } else {
      streak_ = 0;
      if (count_ - seen_at - 1 < longest_period) period_ = count_ - seen_at;
    }
    history_[count_ % longest_period] = pattern;
    seen_at = count_++;
    return streak_ > std::max(patience_, period_);
  }

  /// Whether graphs were tried, and did not pay.
  [[nodiscard]] bool has_backed_off() const { return patience_ > least_patience; }

  /// Whole periods, so that one batch is like the next.
  [[nodiscard]] std::uint64_t batch_size() const { return round_up(least_batch, period_); }

  /// Keeps an account, in rough microseconds, of what graphs have saved over plain launches. When
  /// that runs out, as it does if their shapes keep changing, the next try needs a longer streak.
  void count_batch(std::size_t operations, bool was_built, bool was_late) {
    const auto size = static_cast<std::int64_t>(operations);
    credit_ += (was_built ? -8 * size : 2 * size) - (was_late ? 500 : 5);
    if (credit_ >= most_credit) {
      credit_ = most_credit;
      patience_ = least_patience;
    } else if (credit_ < -16 * static_cast<std::int64_t>(batch_size())) {
      patience_ = std::min<std::uint64_t>(8 * std::max<std::uint64_t>(patience_, 512), 1U << 24U);
      streak_ = 0;
      credit_ = first_credit;
    }
  }

private:
  static constexpr std::uint64_t least_patience = 32;
  static constexpr std::int64_t first_credit = 2000;
  static constexpr std::int64_t most_credit = 20'000;

  std::array<std::uint64_t, longest_period> history_{};
  std::array<std::uint64_t, 4096> seen_at_{};  // by a hash of `recent_`
  std::uint64_t recent_ = 0;
  std::uint64_t count_ = 2 * longest_period;  // so that nothing seems to have been seen lately
  std::uint64_t period_ = 1;
  std::uint64_t streak_ = 0;
  std::uint64_t patience_ = least_patience;
  std::int64_t credit_ = first_credit;
};

}  // namespace placid::detail
