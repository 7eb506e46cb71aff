// Runs the rounds of a recording, and repeats them without planning once they are steady.
#pragma once

#include <cstdint>
#include <optional>

#include "record/engine_version.hpp"
#include "record/round_submitter.hpp"

namespace placid::detail {

/// For one call of replay or repeat_while.
///
/// Rounds are planned like any tasks, a *unit* of one or more at a time, and their operations make
/// one graph. A unit is *clean* if it made and freed no copy, and nothing else happened meanwhile.
/// The second of two clean units in a row ends in the state that it began in, so its operations can
/// run again with no planning.
class recording_runner {
public:
  explicit recording_runner(const call_list& calls) : core_(*calls.owner), list_(calls) {}

  /// Returns the rounds that ran.
  index_t run(const repeated_calls& loop);

private:
  struct unit {
    round_ending ending;
    std::size_t tasks = 0;
    std::vector<moved_bytes> traffic{};
    repeatable seen{};
  };

  /// Runs a nested recording with a runner of its own, unless it is short. Returns whether it did.
  static bool run_apart(const repeated_calls& nested);
  [[nodiscard]] bool rounds_are_alike() const;
  [[nodiscard]] bool suits_device_loop() const;
  [[nodiscard]] bool goes_through_cache() const;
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

  void replay(index_t times);

  /// Returns the rounds that ran, or nothing if the host must decide the nested loops.
  std::optional<index_t> run_as_nest(const std::optional<loop_flag>& flag, index_t most);
  [[nodiscard]] bool is_set(const loop_flag& flag) const;
  index_t repeat_on_device(const loop_flag& flag, index_t most);
  index_t repeat_while(const loop_flag& flag, index_t most);

  engine& core_;
  const call_list& list_;
  /// Its context has the batcher's number for the last unit; on the host, for all of them.
  round_submitter rounds_{.run_nested = &run_apart};
  std::optional<engine_version> after_;  // the last unit, if it was clean
};

}  // namespace placid::detail
