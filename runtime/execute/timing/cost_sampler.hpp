// Times the operations that ask for it, and keeps the results until they are collected.
#pragma once

#include <cstddef>
#include <vector>

#include "execute/streams/lane.hpp"
#include "execute/timing/timer_pool.hpp"

namespace placid::detail {

struct timing {
  timing(const operation& op, double took)
      : tag(op.timed_as),
        serial(op.serial),
        place(op.processor),
        work(op.work),
        seconds(took),
        span(took) {}

  std::size_t tag;
  serial_number serial;
  place_id place;
  index_t work;
  double seconds;  // its share of the time that its device was busy
  double span;     // from its start to its end
  /// Much of the time may have been spent on the host, as when a library is loaded.
  bool is_suspect = false;
};

/// Any thread may call. If the driver refuses a call, a timing is lost and nothing else.
class cost_sampler {
public:
  struct started {
    timer_pool::timer event{};
    clock::time_point on_host{};
  };

  explicit cost_sampler(const topology& machine) : machine_(machine) {}

  // Around an operation's work, with its lane held and its context current.
  started start(lane& order) {
    return {timers_.mark(order.device(), order.handle()), clock::now()};
  }
  void stop(const operation& op, lane& order, started since);

  void add(const timing& done);
  /// Takes the timings of the operations that have been seen to finish.
  std::vector<timing> collect();
  /// Destroys the events. Everything must have finished, and the devices must still be open.
  void close();

private:
  struct running {
    timing result;
    lane_point end;
    timer_pool::timer from;
    timer_pool::timer to;
    double host_seconds;
    double after_last = 0;
  };

  /// Operations that compete: a device's kernels, its uploads or its downloads.
  struct channel {
    std::vector<running> pending;
    timer_pool::timer last_end{};
  };

  void collect(channel& from);

  const topology& machine_;
  timer_pool timers_{machine_};
  spin_mutex lock_;
  std::vector<channel> channels_;  // three for each device
  std::vector<timing> done_;
};

}  // namespace placid::detail
