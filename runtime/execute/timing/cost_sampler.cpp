// Events around device work, and each operation's share of the time that they span.
#include "execute/timing/cost_sampler.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "driver/scopes.hpp"

namespace placid::detail {

namespace {

constexpr std::size_t channels_of_device = 3;
constexpr double most_side_by_side = 6;
constexpr double suspect_host_seconds = 200e-6;

std::size_t channel_of(const operation& op) {
  const std::size_t way = op.lanes == lane_class::upload     ? 1
                          : op.lanes == lane_class::download ? 2
                                                             : 0;
  return channels_of_device * op.processor.ordinal() + way;
}

}  // namespace

event_handle cost_sampler::mark(lane& order) {
  const std::scoped_lock held(lock_);
  spares_.resize(machine_.device_count());
  channels_.resize(channels_of_device * spares_.size());
  std::vector<event_handle>& spares = spares_[order.device().ordinal()];
  driver& gpu = order.gpu_driver();
  if (spares.empty()) {
    event_handle made = nullptr;
    if (gpu.create_timer(&made) != result::success) return nullptr;
    spares.push_back(made);
  }
  event_handle event = spares.back();
  if (gpu.record(event, order.handle()) != result::success) return nullptr;
  spares.pop_back();
  return event;
}

void cost_sampler::stop(const operation& op, lane& order, const started& since) {
  if (since.event == nullptr) return;
  const double host_seconds = seconds_since(since.on_host);
  event_handle end = mark(order);
  const std::scoped_lock held(lock_);
  if (end == nullptr) return spares_[op.processor.ordinal()].push_back(since.event);
  channels_[channel_of(op)].pending.push_back(
      {{op, 0}, {&order, order.issued() + 1}, since.event, end, host_seconds});
}

void cost_sampler::add(const timing& done) {
  const std::scoped_lock held(lock_);
  done_.push_back(done);
}

/// NaN if the driver will not say.
double cost_sampler::between(event_handle from, event_handle to) const {
  double seconds = 0;
  return machine_.gpu_driver()->elapsed(from, to, &seconds) == result::success
             ? seconds
             : std::numeric_limits<double>::quiet_NaN();
}

/// Kernels on several streams run side by side, and each then takes longer than it would alone. So
/// each is charged only the time since the one before it ended. The charges add up to the time that
/// the device was busy, which is what a queue needs.
void cost_sampler::collect(channel& from, std::vector<event_handle>& spares) {
  const auto ended = std::ranges::partition(from.pending, [](const running& each) {
    return !each.end.where->reached(each.end.sequence);
  });
  if (ended.empty()) return;
  const context_scope scope(*machine_.gpu_driver(), ended.front().end.where->gpu());
  event_handle origin = from.last_end != nullptr ? from.last_end : ended.front().to;
  for (running& each : ended) {
    const double after = between(origin, each.to);
    each.after_last = std::isnan(after) ? -std::numeric_limits<double>::infinity() : after;
  }
  std::ranges::sort(ended, {}, &running::after_last);
  double before = from.last_end != nullptr ? 0 : std::numeric_limits<double>::lowest();
  for (running& each : ended) {
    const double span = between(each.from, each.to);
    if (each.after_last >= before && span >= 0) {
      each.result.span = span;
      each.result.seconds = std::clamp(each.after_last - before, span / most_side_by_side, span);
      each.result.is_suspect = each.host_seconds > std::max(suspect_host_seconds, span / 2);
      done_.push_back(each.result);
      before = each.after_last;
      std::swap(from.last_end, each.to);
    }
    spares.push_back(each.from);
    if (each.to != nullptr) spares.push_back(each.to);
  }
  from.pending.erase(ended.begin(), ended.end());
}

std::vector<timing> cost_sampler::collect() {
  const std::scoped_lock held(lock_);
  for (std::size_t i = 0; i < channels_.size(); ++i)
    collect(channels_[i], spares_[i / channels_of_device]);
  return std::exchange(done_, {});
}

void cost_sampler::close() {
  const std::scoped_lock held(lock_);
  for (std::size_t i = 0; i < channels_.size(); ++i) {
    std::vector<event_handle>& all = spares_[i / channels_of_device];
    for (const running& each : channels_[i].pending) all.insert(all.end(), {each.from, each.to});
    if (channels_[i].last_end != nullptr) all.push_back(channels_[i].last_end);
  }
  destroy_events(machine_, spares_);
  channels_.clear();
  spares_.clear();
}

}  // namespace placid::detail
