// Measures when and where operations run, for traces and reports.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "execute/streams/device_set.hpp"
#include "execute/timing/run_record.hpp"
#include "execute/timing/timer_pool.hpp"

namespace placid::detail {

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
