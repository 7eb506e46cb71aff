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

void cost_sampler::stop(const operation& op, lane& order, started since) {
  const double host_seconds = seconds_since(since.on_host);
  timer_pool::timer end = timers_.mark(order.device(), order.handle());
  if (!since.event || !end) return;
  const std::scoped_lock held(lock_);
  channels_.resize(channels_of_device * machine_.device_count());
  channels_[channel_of(op)].pending.push_back({{op, 0},
                                               {&order, order.issued() + 1},
                                               std::move(since.event),
                                               std::move(end),
                                               host_seconds});
}

void cost_sampler::add(const timing& done) {
  const std::scoped_lock held(lock_);
  done_.push_back(done);
}

/// Kernels on several streams run side by side, and each then takes longer than it would alone. So
/// each is charged only the time since the one before it ended. The charges add up to the time that
/// the device was busy, which is what a queue needs.
void cost_sampler::collect(channel& from) {
  const auto ended = std::ranges::partition(from.pending, [](const running& each) {
    return !each.end.where->reached(each.end.sequence);
  });
  if (ended.empty()) return;
  const context_scope scope(*machine_.gpu_driver(), ended.front().end.where->gpu());
  const timer_pool::timer& origin = from.last_end ? from.last_end : ended.front().to;
  for (running& each : ended)
    each.after_last =
        timers_.between(origin, each.to).value_or(-std::numeric_limits<double>::infinity());
  std::ranges::sort(ended, {}, &running::after_last);
  double before = from.last_end != nullptr ? 0 : std::numeric_limits<double>::lowest();
  for (running& each : ended) {
    const double span = timers_.between(each.from, each.to).value_or(-1);
    if (each.after_last >= before && span >= 0) {
      each.result.span = span;
      each.result.seconds = std::clamp(each.after_last - before, span / most_side_by_side, span);
      each.result.is_suspect = each.host_seconds > std::max(suspect_host_seconds, span / 2);
      done_.push_back(each.result);
      before = each.after_last;
      std::swap(from.last_end, each.to);
    }
  }
  from.pending.erase(ended.begin(), ended.end());
}

std::vector<timing> cost_sampler::collect() {
  const std::scoped_lock held(lock_);
  for (channel& each : channels_) collect(each);
  return std::exchange(done_, {});
}

void cost_sampler::close() {
  const std::scoped_lock held(lock_);
  channels_.clear();
  timers_.close();
}

}  // namespace placid::detail
