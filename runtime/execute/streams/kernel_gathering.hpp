// Decides when a device's kernels are so short that one stream serves them best.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/real_time.hpp"

namespace placid::detail {

/// A kernel that ends before the next can be launched gains nothing from a second stream, and the
/// events between streams add half to its cost. Nothing tells how long a kernel will run, so this
/// watches windows of small operations. It gathers them once the device has kept up for a while,
/// and scatters them again as soon as it falls behind, the pace drops, or a new body appears.
class kernel_gathering {
public:
  /// The only method that needs no lock.
  [[nodiscard]] bool is_on() const { return on_.load(std::memory_order_relaxed); }

  /// How many operations are measured together. Ending a window costs an event, so windows grow
  /// once gathering has lasted.
  [[nodiscard]] int window() const { return is_on() && streak_ >= least_patience ? 256 : 32; }

  /// Counts a small operation whose type of body is `kind`. Returns whether it ends a window.
  bool count(const void* kind) {
    const std::uint64_t bit = std::uint64_t{1}
                              << (scrambled(reinterpret_cast<std::uintptr_t>(kind)) >> 58U);
    if (is_on() && (kinds_ & bit) == 0) interrupt();
    kinds_ |= bit;
    return ++counted_ >= window();
  }

  /// `kept_up` is whether the window before this one has run.
  void end_window(clock::duration took, bool kept_up) {
    const clock::duration pace = took / std::max(std::exchange(counted_, 0), 1);
    if (!kept_up || (is_on() && pace > 2 * scattered_pace_)) return interrupt();
    if (++streak_ < patience_ || is_on()) return;
    scattered_pace_ = pace;
    streak_ = 0;
    on_.store(true, std::memory_order_relaxed);
  }

  /// For an operation that may be long. A try that ended early makes the next one rarer.
  void interrupt() {
    if (is_on()) {
      patience_ = streak_ >= least_patience ? least_patience : std::min(2 * patience_, 1024);
      on_.store(false, std::memory_order_relaxed);
    }
    kinds_ = 0;
    streak_ = 0;
  }

private:
  static constexpr int least_patience = 4;

  std::atomic<bool> on_{false};
  std::uint64_t kinds_ = 0;  // one bit for each that the streak has seen
  int counted_ = 0;          // in this window
  std::int64_t streak_ = 0;  // good windows in a row
  int patience_ = least_patience;
  clock::duration scattered_pace_{};  // for one operation
};

}  // namespace placid::detail
