// Opens and releases devices.
#include "execute/streams/device_set.hpp"

#include <algorithm>
#include <placid/extension.hpp>

#include "places/stream_internals.hpp"

namespace placid::detail {

void device_set::open_device(place_id place) {
  device_state& opening = devices_[place.ordinal()];
  driver& gpu = *machine_.gpu_driver();
  if (!opening.context) opening.context.emplace(gpu, machine_.location_of(place));
  const context_scope scope = machine_.enter_or_throw(place);
  opening.lanes = std::make_unique<device_lanes>(machine_, failures_, place);
  opening.statuses = std::make_unique<status_words>(machine_, place);
  opening.tables = std::make_unique<kernel_tables>(machine_, *this, place);
  opening.open.store(true, std::memory_order_release);
  ++open_count_;
}

lane* device_set::borrow(const exec_place& place) {
  stream_handle order = stream_internals::handle(place.get_extension()->get_task_stream());
  if (order == nullptr) return nullptr;
  for (const auto& each : extra_lanes_) {
    if (each->order.handle() == order) return &each->order;
  }
  return &publish(new extra_lane{{machine_, failures_, place, next_id(), order}, latest_extra_});
}

lane& device_set::publish(extra_lane* made) {
  extra_lanes_.emplace_back(made);
  latest_extra_.store(made, std::memory_order_release);
  return made->order;
}

device_set::extra_lane* device_set::make_extra(place_id device) {
  const context_scope scope = machine_.enter_or_throw(device);
  return new extra_lane{{machine_, failures_, device, next_id(), false}, latest_extra_};
}

lane& device_set::bridge(const caller_stream& order) {
  constexpr std::size_t most_bridges = 16;
  auto& bridges = devices_[order.device.ordinal()].bridges;
  auto found = std::ranges::find(bridges, order.given, &std::pair<stream_handle, lane*>::first);
  if (found == bridges.end()) {
    found = bridges.size() < most_bridges
                ? bridges.emplace(bridges.end(), nullptr, &publish(make_extra(order.device)))
                : bridges.begin();
  }
  found->first = order.given;
  std::rotate(found, found + 1, bridges.end());
  return *bridges.back().second;
}

lane& device_set::branch(place_id device, std::size_t which) {
  std::vector<lane*>& branches = devices_[device.ordinal()].branches;
  while (branches.size() <= which) {
    extra_lane* const made = make_extra(device);
    // A thread that took it for an ordinary lane would record events in the caller's capture.
    made->order.make_branch();
    branches.push_back(&publish(made));
  }
  return *branches[which];
}

void device_set::release() {
  for (device_state& closing : devices_) {
    closing.statuses.reset();
    closing.tables.reset();
    closing.context.reset();
  }
}

}  // namespace placid::detail
