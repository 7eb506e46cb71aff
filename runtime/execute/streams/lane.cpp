// Events and waits on one stream.
#include "execute/streams/lane.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "driver/scopes.hpp"

namespace placid::detail {

namespace {

/// An event after every operation lets others wait for exactly that one, but costs several times as
/// much as planning it. So after `dense_marks` small operations in whose midst nobody wanted to
/// wait, a lane records only one event in `sparse_marks`.
constexpr std::uint64_t dense_marks = 64;
constexpr std::uint64_t sparse_marks = 256;

}  // namespace

lane::lane(const topology& machine, failure_log& failures, place_id device, std::size_t id,
           bool urgent)
    : lane(machine, failures, exec_place::device(device.ordinal()), id, nullptr) {
  driver_.check(driver_.create_stream(urgent, &stream_), "create a stream");
}

lane::lane(const topology& machine, failure_log& failures, const exec_place& place, std::size_t id,
           stream_handle borrowed)
    : driver_(*machine.gpu_driver()),
      failures_(failures),
      device_(place_id::device(device_ordinal(place))),
      gpu_(machine.location_of(device_)),
      id_(id),
      stream_(borrowed),
      place_(place) {}

bool lane::succeeded(result code, const char* action) {
  if (code == result::success) return true;
  failures_.set_fault(concat(action, " on ", device_.name(), " gave ", driver_.explain(code)));
  return false;
}

void lane::mark_end() {
  const std::uint64_t end = issued();
  if (marked_ == end || failures_.faulted()) return;
  if (spare_events_.empty()) {
    const context_scope scope(driver_, gpu_);
    event_handle made = nullptr;
    if (!succeeded(driver_.create_event(&made), "creating an event")) return;
    spare_events_.push_back(made);
  }
  if (!succeeded(driver_.record(spare_events_.back(), stream_), "recording an event")) return;
  marks_.push_back({end, spare_events_.back()});
  spare_events_.pop_back();
  marked_ = end;
}

const lane::mark* lane::mark_covering(std::uint64_t sequence) {
  if (reached(sequence)) return nullptr;
  if (sequence < issued()) needed_.store(issued(), std::memory_order_relaxed);
  if (marked_ < sequence) mark_end();
  const auto found = std::ranges::lower_bound(marks_, sequence, {}, &mark::sequence);
  return found == marks_.end() ? nullptr : &*found;
}

std::uint64_t lane::count_issued(bool is_small) {
  const std::uint64_t sequence = issued_.load(std::memory_order_relaxed) + 1;
  issued_.store(sequence, std::memory_order_release);
  if (!is_small || sequence <= needed_.load(std::memory_order_relaxed) + dense_marks ||
      sequence % sparse_marks == 0) {
    const std::scoped_lock held(marking_);
    mark_end();
  }
  return sequence;
}

void lane::count_launched(std::size_t operations) {
  issued_.fetch_add(operations, std::memory_order_release);
  const std::scoped_lock held(marking_);
  mark_end();
}

void lane::launch_held(std::uint64_t sequence) {
  if (sequence > issued())
    holder_.load(std::memory_order_relaxed)->launch_through({this, sequence});
}

void lane::wait_for_other(lane_point point) {
  if (is_after(point)) return;
  lane& other = *point.where;
  if (waited_.size() <= other.id_) waited_.resize(other.id_ + 1);
  other.launch_held(point.sequence);
  std::unique_lock held(other.marking_);  // so that the event is not recycled meanwhile
  const mark* found = other.mark_covering(point.sequence);
  if (found != nullptr && succeeded(driver_.wait(stream_, found->event), "ordering streams")) {
    waited_[other.id_] = found->sequence;
    return;
  }
  held.unlock();
  // The driver has failed. This lane's work must still end last, or memory would be freed too soon.
  if (!other.reached(point.sequence)) other.drain();
}

void lane::order_across(const caller_stream& other, bool follows) {
  const context_scope scope(driver_, gpu_, true);
  const std::scoped_lock held(marking_);
  if (failures_.faulted()) return;
  if (spare_events_.empty()) {
    event_handle made = nullptr;
    driver_.check(driver_.create_event(&made), "create an event");
    spare_events_.push_back(made);
  }
  // A wait keeps the record that it saw, so the event stays spare.
  stream_handle theirs = other.handle(driver_);
  const char* action = "order the runtime's work and the caller's stream";
  driver_.check(driver_.record(spare_events_.back(), follows ? theirs : stream_), action);
  driver_.check(driver_.wait(follows ? stream_ : theirs, spare_events_.back()), action);
}

void lane::expect(std::uint64_t sequence) {
  launch_held(sequence);
  const std::scoped_lock held(marking_);
  mark_covering(sequence);
}

void lane::advance_to(std::uint64_t sequence) {
  if (!reached(sequence)) completed_.store(sequence, std::memory_order_release);
}

void lane::poll() {
  if (is_idle()) return;
  const std::scoped_lock held(marking_);
  if (marks_.empty() || failures_.faulted()) return;
  const auto has_run = [this](const mark& each) {
    const result code = driver_.query(each.event);
    return code != result::not_ready && succeeded(code, "waiting for work");
  };
  // Usually none has run, or all have.
  if (!has_run(marks_.front())) return;
  const auto pending = marks_.size() == 1 || has_run(marks_.back())
                           ? marks_.end()
                           : std::partition_point(marks_.begin() + 1, marks_.end() - 1, has_run);
  advance_to(std::prev(pending)->sequence);
  std::for_each(marks_.begin(), pending,
                [&](const mark& each) { spare_events_.push_back(each.event); });
  marks_.erase(marks_.begin(), pending);
}

void lane::poll_all() {
  if (is_idle()) return;
  expect(issued());
  poll();
}

void lane::drain() {
  const std::uint64_t end = issued();
  succeeded(driver_.synchronize(stream_), "waiting for work");
  const std::scoped_lock held(marking_);
  advance_to(end);
}

void* lane::local(const void* key, const std::function<void*()>& make, void (*destroy)(void*)) {
  const std::scoped_lock held(locals_lock_);
  const auto found = std::ranges::find(locals_, key, &local_object::key);
  if (found != locals_.end()) return found->object;
  const context_scope scope(driver_, gpu_);
  void* object = make();
  locals_.push_back({key, object, destroy});
  return object;
}

void lane::close() {
  if (stream_ == nullptr) return;
  const context_scope scope(driver_, gpu_);
  drain();
  for (; !locals_.empty(); locals_.pop_back()) locals_.back().destroy(locals_.back().object);
  const std::scoped_lock held(marking_);
  for (const mark& each : std::exchange(marks_, {})) (void)driver_.destroy_event(each.event);
  for (event_handle event : std::exchange(spare_events_, {})) (void)driver_.destroy_event(event);
  if (!place_.has_extension()) (void)driver_.destroy_stream(stream_);
  stream_ = nullptr;
}

}  // namespace placid::detail
