// Measures when and where operations run, for traces and reports.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "execute/chain_end.hpp"
#include "execute/streams/device_set.hpp"
#include "execute/timing/timer_pool.hpp"

namespace placid::detail {

/// A time since the runtime was made.
using nanoseconds = std::int64_t;

inline nanoseconds to_nanoseconds(double seconds) {
  return static_cast<nanoseconds>(seconds * 1e9);
}

/// A host thread, or a lane.
struct track {
  /// A device's share of the graphs that device n launches has this number plus n.
  static constexpr std::size_t first_foreign = 1 << 19;

  place_id processor = place_id::host();
  /// A lane of the device's own has its number there. Others come after those.
  std::size_t number = 0;

  friend bool operator==(const track&, const track&) = default;
  friend bool operator<(const track& a, const track& b) {
    return std::pair(a.processor.index(), a.number) < std::pair(b.processor.index(), b.number);
  }
};

struct run_span {
  track where;
  nanoseconds start = 0;
  nanoseconds end = 0;
};

/// Why a device's task gained nothing from automatic replay.
enum class replay_bar : std::uint8_t { none, off, stream_body, irregular, cut_short };

/// What is learned about one operation as it runs.
struct run_record {
  serial_number serial = 0;
  run_span span;
  replay_bar bar = replay_bar::none;
  std::atomic<bool> is_timed{false};
  /// How often it ran. 0 while that is yet to be known.
  std::atomic<std::size_t> times{1};

  void set_span(const run_span& when) {
    span = when;
    is_timed.store(true, std::memory_order_release);
  }
};

/// For the planner, which may not read the flags of an operation that could be running.
inline bool has_run_record(const operation& op) {
  return op.seen && op.seen->serial == op.occupant;
}

using run_records = std::vector<std::shared_ptr<run_record>>;

/// The run records of operations that may yet be repeated. Their number of runs stays unknown until
/// count() gives it, or the destructor sets it to one.
class repeatable {
public:
  repeatable() = default;
  repeatable(repeatable&&) = default;
  /// The target must be empty, or its records would never be counted.
  repeatable& operator=(repeatable&&) = default;
  ~repeatable() { count(1); }

  void add(std::shared_ptr<run_record> record) {
    members_.emplace_back(std::move(record))->times = 0;
  }
  [[nodiscard]] const run_records& members() const { return members_; }
  void count(std::size_t times) {
    for (const auto& each : std::exchange(members_, {})) each->times = times;
  }

private:
  run_records members_;
};

/// Time that is not simply one operation's.
struct shared_span {
  enum class kind : std::uint8_t {
    replay,  // the operations ran together
    chain,   // so did these host loops, in tiles
    help,    // a thread ran a stretch of another's loop
  };

  kind type;
  run_span span;
  run_records members;
  // Of a chain.
  std::size_t tiles = 0;
  chain_end ended_by{};
};

struct memory_sample {
  nanoseconds time;
  place_id processor;
  std::string place;
  std::size_t bytes;
};

/// Any thread may call. If the driver refuses a call, the operation is seen to take no time.
///
/// A GPU's times are measured from an *anchor*, a timer on an idle stream whose host time is known.
/// It is renewed often, because the driver's times are floats and the two clocks drift apart.
class operation_timer {
  using timer = timer_pool::timer;

  struct anchor {
    timer event;
    nanoseconds time;
  };

public:
  struct started {
    std::shared_ptr<anchor> origin;
    timer event{};
    nanoseconds issued = 0;
  };

  struct collected {
    std::vector<shared_span> spans;
    std::vector<memory_sample> memory;
  };

  operation_timer(const topology& machine, device_set& devices);

  [[nodiscard]] nanoseconds now() const;
  /// From `start` until now, on this thread.
  [[nodiscard]] run_span since(nanoseconds start) const;

  // Around work on a lane, which is held, and whose context is current.
  started start(lane& order);
  void stop(lane& order, started since, run_records members, bool is_graph);

  void add(shared_span done);

  // Under the engine's lock.
  void note_memory(place_id processor, std::string place, std::size_t bytes);
  /// From now on every time is read from this virtual clock.
  void follow(const double* virtual_seconds) { virtual_seconds_ = virtual_seconds; }
  [[nodiscard]] bool is_virtual() const { return virtual_seconds_ != nullptr; }

  /// Times the device work that has ended. Calls must not overlap.
  collected collect();
  /// Destroys the events. Everything must have been collected, and the devices must still be open.
  void close();

private:
  struct running {
    started from;
    timer to;
    run_records members;
    bool is_graph;
  };

  [[nodiscard]] bool has_ended(const running& work) const;
  run_span measure(const running& work, const track& where);

  struct lane_queue {
    std::deque<running> pending;
    nanoseconds last_end = 0;
  };

  const topology& machine_;
  device_set& devices_;
  const clock::time_point born_ = clock::now();
  const double* virtual_seconds_ = nullptr;

  timer_pool timers_{machine_};

  spin_mutex lock_;
  std::vector<std::shared_ptr<anchor>> anchors_;  // by device
  std::vector<std::pair<track, running>> issued_;
  collected collected_;

  std::map<track, lane_queue> queues_;  // the collector's own
};

}  // namespace placid::detail
