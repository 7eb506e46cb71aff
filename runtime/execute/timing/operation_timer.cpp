// Timers around device work, placed on the host's clock.
#include "execute/timing/operation_timer.hpp"

#include <algorithm>

namespace placid::detail {

namespace {

constexpr nanoseconds anchor_life = 250'000'000;

track track_of(const lane& order) {
  const std::size_t own = order.id() - order.device().ordinal() * device_lanes::lane_count;
  return {order.device(),
          own < device_lanes::lane_count ? own : device_lanes::lane_count + order.id()};
}

}  // namespace

operation_timer::operation_timer(const topology& machine, device_set& devices)
    : machine_(machine), devices_(devices), anchors_(machine.device_count()) {}

nanoseconds operation_timer::now() const {
  return is_virtual() ? to_nanoseconds(*virtual_seconds_)
                      : std::chrono::nanoseconds(clock::now() - born_).count();
}

run_span operation_timer::since(nanoseconds start) const {
  static std::atomic<std::size_t> threads{0};
  thread_local const std::size_t number = threads++;
  return {{place_id::host(), number}, start, now()};
}

operation_timer::started operation_timer::start(lane& order) {
  const place_id device = order.device();
  started begun;
  {
    const std::scoped_lock held(lock_);
    std::shared_ptr<anchor>& origin = anchors_[device.ordinal()];
    if (!origin || origin->event == nullptr || now() - origin->time > anchor_life) {
      const nanoseconds time = now();
      origin = std::make_shared<anchor>(
          anchor{timers_.mark(device, devices_.lanes(device).staging_stream(false)), time});
    }
    begun.origin = origin;
  }
  begun.issued = now();
  begun.event = timers_.mark(device, order.handle());
  return begun;
}

void operation_timer::stop(lane& order, started since, run_records members, bool is_graph) {
  timer end = timers_.mark(order.device(), order.handle());
  const std::scoped_lock held(lock_);
  issued_.emplace_back(track_of(order),
                       running{std::move(since), std::move(end), std::move(members), is_graph});
}

void operation_timer::add(shared_span done) {
  const std::scoped_lock held(lock_);
  collected_.spans.push_back(std::move(done));
}

void operation_timer::note_memory(place_id processor, std::string place, std::size_t bytes) {
  const std::scoped_lock held(lock_);
  collected_.memory.push_back({now(), processor, std::move(place), bytes});
}

bool operation_timer::has_ended(const running& work) const {
  return std::ranges::none_of(
      std::array{work.to.get(), work.from.event.get(), work.from.origin->event.get()},
      [this](event_handle event) {
        return event != nullptr && machine_.gpu_driver()->query(event) == result::not_ready;
      });
}

run_span operation_timer::measure(const running& work, const track& where) {
  anchor& origin = *work.from.origin;
  nanoseconds start = work.from.issued;
  if (const auto offset = timers_.between(origin.event, work.from.event)) {
    // Nothing starts before it is issued. If it seems to, the anchor ran late.
    const std::scoped_lock held(lock_);
    origin.time = std::max(origin.time, work.from.issued - to_nanoseconds(*offset));
    start = origin.time + to_nanoseconds(*offset);
  }
  return {where, start,
          start + to_nanoseconds(timers_.between(work.from.event, work.to).value_or(0))};
}

operation_timer::collected operation_timer::collect() {
  std::unique_lock held(lock_);
  collected found = std::exchange(collected_, {});
  std::vector<std::pair<track, running>> issued = std::exchange(issued_, {});
  held.unlock();
  for (auto& [where, work] : issued) queues_[where].pending.push_back(std::move(work));
  for (auto& [where, queue] : queues_) {
    if (queue.pending.empty()) continue;
    const context_scope scope = machine_.enter(where.processor);
    for (; !queue.pending.empty() && has_ended(queue.pending.front()); queue.pending.pop_front()) {
      running& work = queue.pending.front();
      run_span span = measure(work, where);
      // Two anchors never quite agree, and a lane runs one thing at a time.
      const nanoseconds overlap = std::max<nanoseconds>(queue.last_end - span.start, 0);
      span.start += overlap;
      queue.last_end = span.end = std::max(span.end + overlap, span.start + 1);
      if (work.is_graph) {
        found.spans.push_back({shared_span::kind::replay, span, std::move(work.members)});
      } else {
        work.members.front()->set_span(span);
      }
    }
  }
  return found;
}

void operation_timer::close() {
  anchors_.clear();
  queues_.clear();
  timers_.close();
}

}  // namespace placid::detail
