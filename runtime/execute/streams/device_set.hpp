// What a runtime holds on each device. A device is opened on first use.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "driver/scopes.hpp"
#include "execute/streams/device_lanes.hpp"
#include "execute/streams/kernel_tables.hpp"
#include "execute/streams/status_words.hpp"

namespace placid::detail {

class device_set {
public:
  device_set(const topology& machine, failure_log& failures)
      : machine_(machine), failures_(failures), devices_(machine.device_count()) {}

  /// Under the engine's lock, before anything is planned there. Does nothing for other places.
  /// Throws out_of_memory or device_error.
  void open(place_id place) {
    if (!is_ready(place)) open_device(place);
  }
  [[nodiscard]] bool is_ready(place_id place) const {
    return !place.is_device() || is_open(place.ordinal());
  }

  [[nodiscard]] std::size_t open_count() const { return open_count_; }

  /// Under that lock too: the lane on an extension's own stream, or null if it has none.
  lane* borrow(const exec_place& place);
  /// The lane on which operations meet a caller's stream, on an open device. Each stream has its
  /// own while there are few, so that a slow one holds up no other. Nothing is assumed from its
  /// handle.
  lane& bridge(const caller_stream& order);
  /// One of the lanes that fork from a caller's stream while the caller captures it.
  lane& branch(place_id device, std::size_t which);

  // For an open device, from any thread.
  device_lanes& lanes(place_id device) { return *devices_[device.ordinal()].lanes; }
  status_words& statuses(place_id device) { return *devices_[device.ordinal()].statuses; }
  kernel_tables& tables(place_id device) { return *devices_[device.ordinal()].tables; }

  template <class Action>
  void for_each_lane(Action action) {
    for (int ordinal = 0; ordinal < std::ssize(devices_); ++ordinal) {
      if (!is_open(ordinal)) continue;
      for (lane& each : devices_[ordinal].lanes->all()) action(each);
    }
    for (extra_lane* each = latest_extra_.load(std::memory_order_acquire); each != nullptr;
         each = each->earlier) {
      action(each->order);
    }
  }

  /// Gives up the contexts, after the lanes are closed and all other memory is gone.
  void release();

private:
  struct device_state {
    std::atomic<bool> open{false};
    std::optional<retained_context> context;
    std::unique_ptr<status_words> statuses;
    std::unique_ptr<kernel_tables> tables;
    std::unique_ptr<device_lanes> lanes;
    std::vector<std::pair<stream_handle, lane*>> bridges;  // the last used last
    std::vector<lane*> branches;
  };

  /// A lane beyond its device's own: an extension's, a bridge or a branch. They are linked, so that
  /// for_each_lane() needs no lock.
  struct extra_lane {
    lane order;
    extra_lane* earlier;
  };

  [[nodiscard]] bool is_open(int ordinal) const {
    return devices_[ordinal].open.load(std::memory_order_acquire);
  }
  void open_device(place_id place);
  [[nodiscard]] std::size_t next_id() const {
    return devices_.size() * device_lanes::lane_count + extra_lanes_.size();
  }
  /// Other threads may read the lane from now on.
  lane& publish(extra_lane* made);
  /// With a new stream. It has yet to be published.
  extra_lane* make_extra(place_id device);

  const topology& machine_;
  failure_log& failures_;
  std::vector<device_state> devices_;
  std::size_t open_count_ = 0;
  std::vector<std::unique_ptr<extra_lane>> extra_lanes_;
  std::atomic<extra_lane*> latest_extra_{nullptr};
};

}  // namespace placid::detail
