// A stream, with a count of the operations issued to it and of those seen to complete.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

#include "driver/driver.hpp"
#include "execute/failure_log.hpp"
#include "execute/operation.hpp"
#include "execute/streams/table_lease.hpp"
#include "places/caller_stream.hpp"

namespace placid::detail {

/// The graph batcher, as its lane sees it. It gives out points of the lane before their work has
/// been launched, so that work must be launched before anything waits for such a point.
class held_work {
public:
  virtual void launch_through(lane_point point) = 0;

protected:
  ~held_work() = default;
};

/// A failure of any call that orders work faults the runtime, because later plans rest on that
/// order. Any thread may call, except where a method says otherwise.
class lane : immovable {
public:
  /// The device's context is current. `id` is unique in the runtime. Throws device_error.
  lane(const topology& machine, failure_log& failures, place_id device, std::size_t id,
       bool urgent);
  /// On the stream of an extension's place.
  lane(const topology& machine, failure_log& failures, const exec_place& place, std::size_t id,
       stream_handle borrowed);
  ~lane() { close(); }

  [[nodiscard]] driver& gpu_driver() const { return driver_; }
  [[nodiscard]] stream_handle handle() const { return stream_; }
  [[nodiscard]] std::size_t id() const { return id_; }
  [[nodiscard]] place_id device() const { return device_; }
  [[nodiscard]] int gpu() const { return gpu_; }
  [[nodiscard]] const exec_place& place() const { return place_; }
  [[nodiscard]] bool simulated() const { return driver_.info().simulated; }

  /// Held from the first wait_for() of an operation until its count_issued().
  spin_mutex& issuing() { return issuing_; }
  /// Orders what is issued next after `point`, unless it already is.
  void wait_for(lane_point point) {
    if (point.where != nullptr && point.where != this) wait_for_other(point);
  }
  /// Whether wait_for() would do nothing.
  [[nodiscard]] bool is_after(lane_point point) const {
    const lane* other = point.where;
    return other == nullptr || other == this || other->reached(point.sequence) ||
           (other->id_ < waited_.size() && waited_[other->id_] >= point.sequence);
  }
  /// Returns the sequence number of the operation just enqueued.
  std::uint64_t count_issued(bool is_small);

  // A bridge to callers' streams on its GPU. These two throw device_error.
  /// What is issued next here follows what that stream has now.
  void follow(const caller_stream& other) { order_across(other, true); }
  /// What that stream gets next follows what has been issued here.
  void lead(const caller_stream& other) { order_across(other, false); }

  /// A branch of callers' captures. No operation is ever issued to it.
  void make_branch() { is_branch_ = true; }
  [[nodiscard]] bool is_branch() const { return is_branch_; }
  /// The tables of the kernels that a branch has just captured. The capture takes them from here.
  std::vector<table_lease>& captured_tables() { return captured_tables_; }

  // These serve the lane for graphs. There the graph batcher's lock replaces issuing(), and
  // issued() counts only what has been launched.
  void set_holder(held_work* holder) { holder_.store(holder, std::memory_order_relaxed); }
  void count_launched(std::size_t operations);
  /// False if operations of one graph may run in either order.
  [[nodiscard]] bool keeps_order() const {
    return holder_.load(std::memory_order_relaxed) == nullptr;
  }

  [[nodiscard]] std::uint64_t issued() const { return issued_.load(std::memory_order_acquire); }
  [[nodiscard]] bool reached(std::uint64_t sequence) const {
    return completed_.load(std::memory_order_acquire) >= sequence;
  }
  [[nodiscard]] bool is_idle() const { return reached(issued()); }

  /// Makes sure that polling will notice when `sequence` is reached.
  void expect(std::uint64_t sequence);
  /// Asks the driver how far the stream has come. It never blocks.
  void poll();
  /// The same, for everything issued so far.
  void poll_all();
  /// Blocks until the stream is empty. After a fault, this is the only way to learn that.
  void drain();

  /// As stream::local.
  void* local(const void* key, const std::function<void*()>& make, void (*destroy)(void*));
  /// Drains, then destroys the locals, the events and the stream.
  void close();

private:
  /// An event that was recorded after the first `sequence` operations.
  struct mark {
    std::uint64_t sequence;
    event_handle event;
  };

  struct local_object {
    const void* key;
    void* object;
    void (*destroy)(void*);
  };

  void order_across(const caller_stream& other, bool follows);
  void wait_for_other(lane_point point);
  bool succeeded(result code, const char* action);
  void launch_held(std::uint64_t sequence);
  void advance_to(std::uint64_t sequence);
  // With `marking_` held.
  void mark_end();
  const mark* mark_covering(std::uint64_t sequence);

  driver& driver_;
  failure_log& failures_;
  place_id device_;
  int gpu_;
  std::size_t id_;
  stream_handle stream_ = nullptr;
  std::atomic<std::uint64_t> issued_{0};
  std::atomic<std::uint64_t> completed_{0};

  std::atomic<held_work*> holder_{nullptr};

  spin_mutex issuing_;
  std::vector<std::uint64_t> waited_;     // by lane id: how much of it this lane is ordered after
  std::atomic<std::uint64_t> needed_{0};  // issued_, when someone last wanted an earlier point

  spin_mutex marking_;
  std::vector<mark> marks_;  // in order
  std::uint64_t marked_ = 0;
  std::vector<event_handle> spare_events_;

  bool is_branch_ = false;
  std::vector<table_lease> captured_tables_;
  exec_place place_;
  std::recursive_mutex locals_lock_;
  std::vector<local_object> locals_;
};

/// A point of a device's work that the operation follows, and that the host has yet to see reached.
inline const lane_point* first_unreached(const operation& op) {
  for (const edge& each : op.edges) {
    if (each.after.where != nullptr && !each.after.where->reached(each.after.sequence))
      return &each.after;
  }
  return nullptr;
}

}  // namespace placid::detail
