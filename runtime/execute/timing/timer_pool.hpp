// Events that measure time on a device, kept for reuse.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/spin.hpp"
#include "places/topology.hpp"

namespace placid::detail {

/// Any thread may call. A refusal by the driver loses a timing and nothing else.
class timer_pool {
  struct returner {
    timer_pool* owner;
    int device;
    void operator()(event_handle event) const {
      const std::scoped_lock held(owner->lock_);
      owner->spares_[device].push_back(event);
    }
  };

public:
  /// Null if the driver refused it.
  using timer = std::unique_ptr<CUevent_st, returner>;

  explicit timer_pool(const topology& machine)
      : machine_(machine), spares_(machine.device_count()) {}

  /// Records a timer on a stream, in its device's context.
  timer mark(place_id device, stream_handle order) {
    driver& gpu = *machine_.gpu_driver();
    event_handle event = nullptr;
    if (const std::scoped_lock held(lock_); !spares_[device.ordinal()].empty()) {
      event = spares_[device.ordinal()].back();
      spares_[device.ordinal()].pop_back();
    }
    if (event == nullptr && gpu.create_timer(&event) != result::success) event = nullptr;
    timer made(event, {this, device.ordinal()});
    if (made && gpu.record(event, order) != result::success) made.reset();
    return made;
  }

  /// In seconds, for timers that have run.
  [[nodiscard]] std::optional<double> between(const timer& from, const timer& to) const {
    double seconds = 0;
    const bool is_known =
        from && to &&
        machine_.gpu_driver()->elapsed(from.get(), to.get(), &seconds) == result::success;
    return is_known ? std::optional(seconds) : std::nullopt;
  }

  /// Destroys the events, which must all have come back. The devices are still open.
  void close() {
    for (int device = 0; device < std::ssize(spares_); ++device) {
      if (spares_[device].empty()) continue;
      const context_scope scope = machine_.enter(place_id::device(device));
      for (event_handle each : std::exchange(spares_[device], {}))
        (void)machine_.gpu_driver()->destroy_event(each);
    }
  }

private:
  const topology& machine_;
  spin_mutex lock_;
  std::vector<std::vector<event_handle>> spares_;  // by device
};

}  // namespace placid::detail
