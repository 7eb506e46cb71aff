// What the operation timer learns, for traces and reports: when and where operations ran.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "execute/chain_end.hpp"
#include "execute/operation.hpp"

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

}  // namespace placid::detail
