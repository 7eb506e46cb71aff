// Submits the rounds of a recording, and repeats them without planning once they are steady.
#pragma once

#include <cstdint>
#include <optional>

#include "submit/engine.hpp"

namespace placid::detail {

/// For one call of replay or repeat_while.
///
/// Rounds are planned like any tasks, a *unit* of one or more at a time, and their operations make
/// one graph. A unit is *clean* if it made and freed no copy, and nothing else happened meanwhile.
/// The second of two clean units in a row ends in the state that it began in, so its operations can
/// run again with no planning.
class player {
public:
  player(engine& core, const script& tasks) : core_(core), script_(tasks) {}

  void replay(index_t times);
  /// Returns the rounds that ran.
  index_t repeat_while(const loop_flag& flag, index_t most);

  /// Throws what a round would be refused with, and changes nothing.
  void check(bool is_repeated);
  /// One round as plain calls, for a caller's capture. A rehearsal's tasks are not counted.
  void submit_once();

private:
  struct vital_signs {
    std::uint64_t calls;
    std::uint64_t upheavals;

    friend bool operator==(const vital_signs&, const vital_signs&) = default;
  };

  struct unit {
    round_ending ending;
    std::size_t tasks = 0;
    traffic_table traffic{};
    repeatable seen{};
  };

  void admit_round(const script& tasks, bool is_repeated);
  void submit_round(const script& tasks);
  void submit_rounds(const script& tasks, index_t rounds);
  void submit(const kept_call& kept);
  void submit(const kept_loop& kept);

  /// With the lock held.
  [[nodiscard]] bool rounds_are_alike() const;
  [[nodiscard]] vital_signs signs() const;
  /// Calls submit_all(). If that was a steady unit, calls when_steady(ending) with the lock held,
  /// and returns true.
  template <class Submit, class Steady>
  bool watch(unit& played, Submit submit_all, Steady when_steady);
  /// The same, and launches the unit. Returns it if it is repeated as its ending says.
  template <class Submit, class Steady>
  std::optional<unit> play_unit(bool may_repeat, Submit submit_all, Steady when_steady);
  void count_repeats(unit& played, std::size_t repeats);

  void wait_for_rounds();
  /// Returns the rounds that it took: at least two units.
  index_t repeat_on_host(index_t unit_rounds, std::size_t most_units);

  bool is_set(const loop_flag& flag);
  index_t repeat_on_device(const loop_flag& flag, index_t most);

  engine& core_;
  const script& script_;
  bool inlines_all_ = false;
  std::size_t tasks_ = 0;    // that it has submitted
  std::uint64_t round_ = 0;  // the replayer's number for the last unit; on the host, for all
  std::uint64_t calls_ = 0;  // that the current unit has made
  std::optional<vital_signs> after_;  // the last unit, if it was clean
};

}  // namespace placid::detail
