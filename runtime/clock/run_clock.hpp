// A runtime's time, which is the wall's unless its machine states a virtual clock.
#pragma once

#include <memory>

#include "execute/task_graph.hpp"

namespace placid::detail {

/// This class is the wall clock, and `timeline` the virtual one. Used under the engine's lock.
class run_clock {
public:
  /// A virtual clock observes the graph from now on.
  static std::unique_ptr<run_clock> make(const topology& machine, executor& runner,
                                         task_graph& graph, int host_threads_option);

  explicit run_clock(int threads) : host_threads(threads) {}
  virtual ~run_clock() = default;

  /// Seconds since it was made.
  [[nodiscard]] virtual double now() const { return seconds_since(born_); }
  /// Lets time pass at once. Returns false if the caller must sleep instead.
  virtual bool skip(double /*seconds*/) { return false; }
  /// Skips to when at most this many operations are unfinished, if it can.
  virtual void drain_to(std::size_t /*most*/) {}
  /// Whether operations may be repeated without being planned, which a virtual clock would miss.
  [[nodiscard]] virtual bool allows_unplanned_work() const { return true; }
  /// The tasks for which it was given no time.
  [[nodiscard]] virtual std::size_t unstated() const { return 0; }

  const int host_threads;

private:
  clock::time_point born_ = clock::now();
};

}  // namespace placid::detail
