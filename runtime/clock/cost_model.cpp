// Stated costs, and for everything else the time that its bytes take.
#include "clock/cost_model.hpp"

#include <algorithm>

#include "execute/transfer.hpp"
#include "places/settings.hpp"

namespace placid::detail {

namespace {

constexpr double least_kernel_seconds = 2e-6;
constexpr double link_latency_seconds = 5e-6;
constexpr double host_task_seconds = 0.5e-6;
/// In bytes a second. It also limits copies that are staged.
constexpr double host_memory_speed = 20e9;
constexpr double slower_on_host = 1000;

}  // namespace

cost_model::cost_model(const virtual_clock& stated) : stated_(stated) {
  for (const task_cost& each : stated.costs) costs_.emplace(normalised(each.name), &each);
}

double cost_model::speed_of(place_id device) const {
  return device.ordinal() < std::ssize(stated_.speeds) ? stated_.speeds[device.ordinal()] : 1;
}

double cost_model::seconds_to_submit(const operation& op) const {
  return op.processor.is_device() ? stated_.launch_seconds
                                  : std::min(host_task_seconds, stated_.launch_seconds);
}

double cost_model::seconds_to_touch(place_id processor, std::size_t bytes) const {
  const auto amount = static_cast<double>(bytes);
  return processor.is_device()
             ? least_kernel_seconds + amount / (stated_.memory_speed * speed_of(processor))
             : host_task_seconds + amount / host_memory_speed;
}

double cost_model::seconds_to_copy(const operation& op) const {
  const auto& work = op.payload_as<transfer>();
  if (!work.crosses_link()) return seconds_to_touch(op.processor, 2 * work.bytes());
  double speed =
      work.from.is_device() && work.to.is_device() ? stated_.peer_link : stated_.host_link;
  if (work.is_staged()) speed = std::min(speed, host_memory_speed);
  // The host must first see that a paced copy may go.
  return link_latency_seconds * (op.is_paced ? 3 : 1) + static_cast<double>(work.bytes()) / speed;
}

double cost_model::seconds_to_run(const operation& op) {
  if (op.kind == operation_kind::signal) return 0;
  if (op.kind == operation_kind::transfer) return seconds_to_copy(op);
  if (op.kind == operation_kind::fill) return seconds_to_touch(op.processor, op.bytes);
  if (op.forms->replay == replay_form::own || op.iterations == 0)
    return seconds_to_touch(op.processor, 0);
  const auto found = costs_.find(normalised(op.name));
  if (found == costs_.end()) {
    ++unstated_;
    return seconds_to_touch(op.processor, op.bytes);
  }
  const task_cost& cost = *found->second;
  const bool is_loop = op.forms->is_loop();
  const double times = is_loop ? static_cast<double>(op.work) : 1;
  if (op.processor.is_device())
    return std::max(times * cost.seconds / speed_of(op.processor),
                    is_loop ? least_kernel_seconds : 0);
  const bool is_either = !is_loop && op.forms->portable;
  return times * cost.host_seconds.value_or(cost.seconds * (is_either ? slower_on_host : 1));
}

}  // namespace placid::detail
