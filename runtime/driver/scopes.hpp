// Owners of the driver's paired calls.
#pragma once

#include <cstdint>
#include <span>

#include "driver/driver.hpp"

namespace placid::detail {

/// Keeps a GPU's primary context alive.
class retained_context : immovable {
public:
  retained_context(driver& owner, int gpu) : driver_(owner), gpu_(gpu) {
    owner.check(owner.retain_context(gpu), "open the GPU");
  }
  ~retained_context() { (void)driver_.release_context(gpu_); }

private:
  driver& driver_;
  int gpu_;
};

/// Makes a retained context current, and restores the caller's afterwards.
class context_scope : immovable {
public:
  context_scope(driver& owner, int gpu, bool throws = false)
      : driver_(owner), code_(owner.enter_context(gpu, &before_)) {
    if (throws) check();
  }
  ~context_scope() {
    if (code_ == result::success) driver_.restore_context(before_);
  }

  void check() const { driver_.check(code_, "make the GPU current"); }

private:
  driver& driver_;
  context_handle before_ = 0;
  result code_;
};

/// Lets this thread allocate and wait while streams are being captured.
class relaxed_capture_scope : immovable {
public:
  explicit relaxed_capture_scope(driver& owner) : driver_(owner) {
    owner.exchange_capture_mode(&mode_);
  }
  ~relaxed_capture_scope() { driver_.exchange_capture_mode(&mode_); }

private:
  driver& driver_;
  int mode_ = capture_relaxed;
};

/// Declares bytes that the CPU is using. It does nothing for no bytes.
class host_access_scope : immovable {
public:
  host_access_scope(driver* owner, std::span<const footprint> bytes)
      : driver_(bytes.empty() ? nullptr : owner),
        ticket_(driver_ != nullptr ? driver_->begin_host_access(bytes) : 0) {}
  ~host_access_scope() {
    if (driver_ != nullptr) driver_->end_host_access(ticket_);
  }

private:
  driver* driver_;
  std::uint64_t ticket_;
};

}  // namespace placid::detail
