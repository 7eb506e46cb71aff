// Simulated streams and events: which work may run next, and which work is ordered.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/spin.hpp"
#include "driver/driver.hpp"
#include "driver/simulated/footprint_index.hpp"
#include "driver/simulated/user_index.hpp"

namespace placid::detail::simulated {

/// The moment when the stream in a slot has run its first `items`.
struct milestone {
  std::size_t slot;
  std::uint64_t items;
};

/// A set of milestones. Whatever those waited for is implied.
using history = std::vector<milestone>;

/// Finds races from the bytes touched and the waits issued, knowing nothing of the planner, so a
/// missing wait is caught even when the numbers come out right. Not thread-safe. Methods throw
/// rejected_call or violation. Only the vector clocks cost more as streams are added.
class stream_model {
public:
  /// Called with false if a fault dropped the work.
  using action = std::function<void(bool run)>;

  struct started_work {
    std::size_t slot;
    action perform;
  };

  stream_handle create_stream(int gpu);
  void destroy_stream(stream_handle order);
  event_handle create_event(int gpu, bool is_timer = false);
  void destroy_event(event_handle event);
  [[nodiscard]] bool has(stream_handle order) const { return slots_.contains(order); }
  [[nodiscard]] int gpu_of(stream_handle order) const { return queues_[slot_of(order)]->gpu; }

  /// Returns whether that has enqueued an item, as it does for a timer.
  bool record(event_handle event, stream_handle order);
  /// On one stream it counts only the time that work ran, and not how long that was held back.
  [[nodiscard]] double elapsed(event_handle from, event_handle to) const;
  void wait(stream_handle order, event_handle event);
  /// As if `leader` recorded an event now, and `waiter` waited for that. It copies no clock.
  void follow(stream_handle waiter, stream_handle leader);
  /// From now on, the time that `helper` works counts as `order`'s too.
  void charge(stream_handle helper, stream_handle order);
  void enqueue(stream_handle order, std::span<const footprint> bytes, action perform);

  /// What must finish for an event, or all of a stream, to be complete.
  [[nodiscard]] const history& history_of(event_handle event) const {
    return state_of(event).point;
  }
  [[nodiscard]] history history_of(stream_handle order) const;
  [[nodiscard]] history everything() const;
  [[nodiscard]] bool has_run(const history& point) const;
  /// The host has seen `point` finish, so it comes before everything enqueued from now on.
  void observe(history point);

  std::uint64_t begin_host_access(std::span<const footprint> bytes);
  void end_host_access(std::uint64_t ticket);
  /// Throws unless the host has seen every user of these bytes finish.
  void check_unused(const footprint& bytes);

  /// Takes the next item of a random stream that is free to go on.
  std::optional<started_work> start_any(std::mt19937_64& random);
  void finish(std::size_t slot, clock::duration took);
  [[nodiscard]] std::size_t waiting_items() const { return waiting_; }
  [[nodiscard]] std::size_t live_objects() const { return slots_.size() + events_.size(); }

private:
  /// For each stream that has had work, by its column, how many of its items come before some
  /// point. Every wait reads two, so they are kept narrow.
  using vector_clock = std::vector<std::int32_t>;

  struct timestamp {
    std::size_t slot;
    std::optional<clock::time_point> time{};
    clock::duration busy{};  // of its stream, until then
  };

  struct item {
    history after;  // what the stream waited for since the item before
    outlines bytes;
    action perform;
    std::shared_ptr<timestamp> timed{};
    footprint_index::positions indexed{};
  };

  struct queue {
    int gpu = 0;
    vector_clock clock;
    history waits;           // since the last item
    bool is_taken = false;   // its next item is running, free to run, or asleep on another queue
    std::size_t column = 0;  // from its first item on
    std::uint64_t enqueued = 0;
    std::uint64_t finished = 0;
    std::uint64_t observed = 0;
    detail::clock::duration busy{};
    queue* works_for = nullptr;
    std::deque<item> items;             // those after `observed`
    std::vector<std::size_t> sleepers;  // slots whose next item waits for this queue
    footprint_index index;              // filled only when a check would search many items
    std::uint64_t indexed_until = 0;

    /// How many of its items come before a point.
    [[nodiscard]] std::uint64_t items_before(const vector_clock& point) const {
      return enqueued > 0 && column < point.size() ? point[column] : 0;
    }
  };

  struct event_state {
    int gpu = 0;
    history point;  // empty until it is recorded
    vector_clock clock;
    std::shared_ptr<timestamp> timed;  // null unless it is a timer
  };

  [[nodiscard]] std::size_t slot_of(stream_handle order) const;
  [[nodiscard]] event_state& state_of(event_handle event) const;
  static bool has_conflict(queue& other, const outlines& bytes, std::uint64_t from);
  /// Returns the outlines of `bytes`.
  outlines check_order(std::span<const footprint> bytes, const vector_clock& after,
                       const char* user);
  void order_after(queue& waiter, const history& point, const vector_clock& known);
  void consider(std::size_t slot);

  std::vector<std::unique_ptr<queue>> queues_;  // by slot
  std::vector<std::size_t> closed_slots_;
  std::vector<std::size_t> free_slots_;  // whose next item may start
  user_index users_;
  std::unordered_map<stream_handle, std::size_t> slots_;
  std::unordered_map<event_handle, std::unique_ptr<event_state>> events_;
  footprint_index host_bytes_;
  std::map<std::uint64_t, footprint_index::positions> host_accesses_;
  std::uint64_t next_ticket_ = 1;
  std::size_t waiting_ = 0;
  std::size_t columns_ = 0;
};

}  // namespace placid::detail::simulated
