// The threads of a team on a simulated device.
#pragma once

#include <deque>
#include <exception>
#include <placid/detail/team_launch.hpp>
#include <vector>

#include "base/fiber.hpp"
#include "execute/bodies/race_watch.hpp"

namespace placid::detail {

/// Each thread runs alone from one barrier to the next. So without a barrier, some thread reads
/// what another has not written yet, or has written over.
class simulated_team {
public:
  /// A team gets no more threads than this, since each barrier switches to all of them.
  static constexpr int most_threads = 8;

  simulated_team(int size, std::span<std::byte> shared);

  /// Throws the first thing that a thread throws, or usage_error if they meet different barriers.
  void run(const std::function<void(team)>& each);

  // These two are for the running thread.
  const std::byte* meet(const void* value, std::size_t bytes, bool scans);
  void end_iteration() { wait_at(ends_iteration); }

private:
  // A thread waits at one of these, or else at a barrier that is known by its kind and its value's
  // size.
  static constexpr std::size_t ends_iteration = ~std::size_t{0};
  static constexpr std::size_t has_finished = ends_iteration - 1;

  [[nodiscard]] int running() const { return turns_[turn_]; }
  void wait_at(std::size_t barrier);
  fiber& next_after(std::size_t barrier);
  fiber& begin_turn();
  void pass_barrier();
  void begin_iteration();

  std::span<std::byte> shared_;
  fiber caller_;
  std::deque<fiber> threads_;
  std::vector<int> turns_;  // the ranks, in the order in which they run
  std::size_t turn_ = 0;
  std::vector<std::size_t> barriers_;  // by rank
  // The values that the threads bring to the next barrier, and that they brought to the last.
  std::vector<std::byte> given_;
  std::vector<std::byte> shown_;
  std::exception_ptr failure_;
  race_watch* watch_ = race_watch::current();
  std::size_t barriers_passed_ = 0;
};

}  // namespace placid::detail
