// Vector clocks over simulated streams, and the happens-before check on them.
#include "driver/simulated/stream_model.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/text.hpp"
#include "driver/simulated/violation.hpp"

namespace placid::detail::simulated {

namespace {

void join(std::vector<std::int32_t>& into, const std::vector<std::int32_t>& other) {
  into.resize(std::max(into.size(), other.size()));
  for (std::size_t i = 0; i < other.size(); ++i) into[i] = std::max(into[i], other[i]);
}

bool any_conflict(const outlines& these, const outlines& those) {
  return std::ranges::any_of(these, [&](const outlined_footprint& a) {
    return std::ranges::any_of(those,
                               [&](const outlined_footprint& b) { return a.conflicts_with(b); });
  });
}

}  // namespace

stream_handle stream_model::create_stream(int gpu) {
  // Handles come back as soon as they can, as CUDA's do.
  const auto drained = std::ranges::find_if(
      closed_slots_, [&](std::size_t slot) { return queues_[slot]->items.empty(); });
  std::size_t slot = queues_.size();
  if (drained == closed_slots_.end()) {
    queues_.push_back(std::make_unique<queue>());
  } else {
    slot = *drained;
    closed_slots_.erase(drained);
  }
  queues_[slot]->gpu = gpu;
  queues_[slot]->works_for = nullptr;
  auto* handle = reinterpret_cast<stream_handle>(queues_[slot].get());
  slots_.emplace(handle, slot);
  return handle;
}

void stream_model::destroy_stream(stream_handle order) {
  closed_slots_.push_back(slot_of(order));
  slots_.erase(order);
}

event_handle stream_model::create_event(int gpu, bool is_timer) {
  auto state = std::make_unique<event_state>();
  state->gpu = gpu;
  if (is_timer) state->timed = std::make_shared<timestamp>();
  auto* handle = reinterpret_cast<event_handle>(state.get());
  events_.emplace(handle, std::move(state));
  return handle;
}

void stream_model::destroy_event(event_handle event) {
  require(events_.erase(event) == 1, "a stale event was destroyed");
}

std::size_t stream_model::slot_of(stream_handle order) const {
  const auto found = slots_.find(order);
  require(found != slots_.end(), "a stale or foreign stream was used");
  return found->second;
}

stream_model::event_state& stream_model::state_of(event_handle event) const {
  const auto found = events_.find(event);
  require(found != events_.end(), "a stale event was used");
  return *found->second;
}

bool stream_model::record(event_handle event, stream_handle order) {
  event_state& state = state_of(event);
  require(state.gpu == gpu_of(order), result::invalid_handle);
  const std::size_t slot = slot_of(order);
  if (state.timed && has_run(history_of(order))) {
    state.timed = std::make_shared<timestamp>(timestamp{slot, clock::now(), queues_[slot]->busy});
  } else if (state.timed) {
    enqueue(order, {}, [](bool /*run*/) {});
    queues_[slot]->items.back().timed = state.timed = std::make_shared<timestamp>(timestamp{slot});
  }
  state.point = history_of(order);
  state.clock = queues_[slot]->clock;
  return state.timed != nullptr;
}

double stream_model::elapsed(event_handle from, event_handle to) const {
  const event_state& first = state_of(from);
  const event_state& second = state_of(to);
  require(first.timed && second.timed && first.gpu == second.gpu, result::invalid_handle);
  const timestamp& start = *first.timed;
  const timestamp& end = *second.timed;
  require(start.time && end.time, result::not_ready);
  return std::chrono::duration<double>(start.slot == end.slot ? end.busy - start.busy
                                                              : *end.time - *start.time)
      .count();
}

void stream_model::order_after(queue& waiter, const history& point, const vector_clock& known) {
  bool adds_order = false;
  for (const milestone& each : point) {
    if (each.items <= queues_[each.slot]->items_before(waiter.clock)) continue;
    waiter.waits.push_back(each);
    adds_order = true;
  }
  if (adds_order) join(waiter.clock, known);
}

void stream_model::follow(stream_handle waiter, stream_handle leader) {
  order_after(*queues_[slot_of(waiter)], history_of(leader), queues_[slot_of(leader)]->clock);
}

void stream_model::charge(stream_handle helper, stream_handle order) {
  queues_[slot_of(helper)]->works_for = queues_[slot_of(order)].get();
}

void stream_model::wait(stream_handle order, event_handle event) {
  const event_state& state = state_of(event);
  require(!state.point.empty(), "a stream waited for an event that was never recorded");
  order_after(*queues_[slot_of(order)], state.point, state.clock);
}

bool stream_model::has_conflict(queue& other, const outlines& bytes, std::uint64_t from) {
  constexpr std::uint64_t most_scanned = 64;
  if (other.enqueued - from <= most_scanned / bytes.size()) {
    return std::any_of(other.items.begin() + static_cast<std::ptrdiff_t>(from - other.observed),
                       other.items.end(),
                       [&](const item& each) { return any_conflict(bytes, each.bytes); });
  }
  for (auto& next = other.indexed_until = std::max(other.indexed_until, other.observed);
       next < other.enqueued; ++next) {
    item& each = other.items[next - other.observed];
    each.indexed = other.index.add(each.bytes, next);
  }
  return other.index.has_conflict(bytes, from);
}

outlines stream_model::check_order(std::span<const footprint> bytes, const vector_clock& after,
                                   const char* user) {
  outlines outlined = outlines_of(bytes);
  if (bytes.empty()) return outlined;
  const auto is_idle = [this](std::size_t slot) { return queues_[slot]->items.empty(); };
  for (const std::size_t slot : users_.find(bytes, is_idle)) {
    queue& other = *queues_[slot];
    if (has_conflict(other, outlined, std::max(other.items_before(after), other.observed)))
      throw violation{concat(user, " races with work on a stream of GPU ", other.gpu)};
  }
  if (host_bytes_.has_conflict(outlined, 0)) throw violation{concat(user, " races with the host")};
  return outlined;
}

void stream_model::enqueue(stream_handle order, std::span<const footprint> bytes, action perform) {
  const std::size_t slot = slot_of(order);
  queue& own = *queues_[slot];
  require(own.enqueued < std::numeric_limits<std::int32_t>::max(),
          "a stream has run more work than it can count");
  outlines checked = check_order(bytes, own.clock, "work on a stream");
  own.items.push_back({std::exchange(own.waits, {}), std::move(checked), std::move(perform)});
  users_.add(slot, bytes);
  if (own.enqueued++ == 0) {
    own.column = columns_++;
    own.clock.resize(columns_);
  }
  ++own.clock[own.column];
  ++waiting_;
  if (!own.is_taken) consider(slot);
}

history stream_model::history_of(stream_handle order) const {
  const std::size_t slot = slot_of(order);
  history point = queues_[slot]->waits;
  point.push_back({slot, queues_[slot]->enqueued});
  return point;
}

history stream_model::everything() const {
  history all;
  for (const auto& each : queues_) all.push_back({all.size(), each->enqueued});
  return all;
}

bool stream_model::has_run(const history& point) const {
  return std::ranges::all_of(
      point, [this](const milestone& each) { return queues_[each.slot]->finished >= each.items; });
}

void stream_model::observe(history point) {
  while (!point.empty()) {
    const milestone next = point.back();
    point.pop_back();
    for (queue& each = *queues_[next.slot]; each.observed < next.items; ++each.observed) {
      point.insert(point.end(), each.items.front().after.begin(), each.items.front().after.end());
      each.index.remove(each.items.front().indexed);
      each.items.pop_front();
    }
  }
}

std::uint64_t stream_model::begin_host_access(std::span<const footprint> bytes) {
  host_accesses_[next_ticket_] = host_bytes_.add(check_order(bytes, {}, "the host"), next_ticket_);
  return next_ticket_++;
}

void stream_model::end_host_access(std::uint64_t ticket) {
  host_bytes_.remove(host_accesses_[ticket]);
  host_accesses_.erase(ticket);
}

void stream_model::check_unused(const footprint& bytes) {
  check_order({&bytes, 1}, {}, "freeing or unmapping memory");
}

/// Finds out whether a queue's next item, if it has one, is free to run.
void stream_model::consider(std::size_t slot) {
  queue& own = *queues_[slot];
  const std::size_t next = own.finished - own.observed;
  own.is_taken = next < own.items.size();
  if (!own.is_taken) return;
  for (const milestone& each : own.items[next].after) {
    queue& other = *queues_[each.slot];
    if (other.finished < each.items) return other.sleepers.push_back(slot);
  }
  free_slots_.push_back(slot);
}

std::optional<stream_model::started_work> stream_model::start_any(std::mt19937_64& random) {
  if (free_slots_.empty()) return std::nullopt;
  std::swap(free_slots_[random() % free_slots_.size()], free_slots_.back());
  const std::size_t slot = free_slots_.back();
  free_slots_.pop_back();
  queue& chosen = *queues_[slot];
  --waiting_;
  return started_work{slot, std::move(chosen.items[chosen.finished - chosen.observed].perform)};
}

void stream_model::finish(std::size_t slot, clock::duration took) {
  queue& own = *queues_[slot];
  own.busy += took;
  if (own.works_for != nullptr) own.works_for->busy += took;
  if (const auto& timed = own.items[own.finished++ - own.observed].timed)
    *timed = {slot, clock::now(), own.busy};
  consider(slot);
  for (const std::size_t sleeper : std::exchange(own.sleepers, {})) consider(sleeper);
}

}  // namespace placid::detail::simulated
