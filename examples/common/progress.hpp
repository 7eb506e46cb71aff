// Tells how far a long run has come.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <iostream>
#include <placid/core.hpp>

#include "common/launch.hpp"

namespace examples {

/// Prints to standard error every two seconds, so a short run prints nothing.
class progress {
public:
  explicit progress(placid::runtime& rt) : progress(rt, [&rt] { rt.wait(); }) {}
  /// For a program that must not wait for everything, since that would include its saves.
  progress(placid::runtime& rt, std::function<void()> wait_for_step)
      : rt_(rt), wait_for_step_(std::move(wait_for_step)) {}

  /// Call it after submitting each step. Submission runs ahead of the work, so it waits a few times
  /// a second. If the data outgrows a device it seldom waits, since that ends a chain of tiled
  /// loops.
  template <class... Parts>
  void after_step(const Parts&... status) {
    if (++steps_ < between_waits_) return;
    wait_for_step_();
    steps_ = 0;
    const clock::time_point now = clock::now();
    if (as_first_rank_says(now - last_wait_ < std::chrono::milliseconds(200))) between_waits_ *= 2;
    if (between_waits_ < long_chain && as_first_rank_says(has_evicted()))
      between_waits_ = long_chain;
    last_wait_ = now;
    after_wait(status...);
  }

  /// For a program that waits by itself.
  template <class... Parts>
  void after_wait(const Parts&... status) {
    const clock::time_point now = clock::now();
    if (now - last_line_ < std::chrono::seconds(2) || !is_first_rank()) return;
    (std::cerr << ... << status) << std::endl;
    last_line_ = now;
  }

  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(clock::now() - start_).count();
  }

private:
  using clock = std::chrono::steady_clock;

  static constexpr std::int64_t long_chain = 1024;

  [[nodiscard]] bool has_evicted() const {
    return rt_.device_count() > 0 && rt_.stats().evictions(placid::data_place::device(0)) > 0;
  }

  placid::runtime& rt_;
  std::function<void()> wait_for_step_;
  std::int64_t steps_ = 0;
  std::int64_t between_waits_ = 1;
  clock::time_point start_ = clock::now();
  clock::time_point last_wait_ = start_;
  clock::time_point last_line_ = start_;
};

}  // namespace examples
