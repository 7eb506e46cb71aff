// Has a device decide a recording's nested loops.
#pragma once

#include <list>
#include <optional>
#include <vector>

#include "call/call_list.hpp"
#include "execute/graphs/nest_graph.hpp"
#include "record/engine_version.hpp"
#include "record/round_counter.hpp"
#include "record/round_submitter.hpp"

namespace placid::detail {

/// For one call of replay or repeat_while.
///
/// An inner loop may have any number of rounds, or none, so its plan must end in the state that it
/// begins in. A *rehearsal* of its round leads to that state: the tasks do nothing, and all that
/// they name is fetched. So the nest is planned once, with each inner loop after a rehearsal of it.
/// Its operations are held, and run as one graph by the caller.
///
/// All of that is itself planned as a rehearsal. So if there can be no graph, letting the
/// operations go changes no value.
class loop_nest {
public:
  loop_nest(const call_list& calls, place_id device, const std::optional<loop_flag>& flag,
            index_t most)
      : core_(*calls.owner), calls_(calls), device_(device), flag_(flag), most_(most) {}

  /// Returns the rounds that ran. Returns nothing, and has changed no value, if the host must
  /// decide.
  std::optional<index_t> run();

private:
  struct loop {
    const call_list* calls;
    round_counter counter;
    std::vector<loop> inner{};  // one for each nested item
    // Of one round, without the inner loops.
    std::size_t tasks = 0;
    std::vector<moved_bytes> traffic{};
    round_count count{};
  };

  /// The calls that planning it takes. It stops counting at a large number.
  static std::size_t calls_to_plan(const call_list& calls);
  loop make_loop(const call_list& calls, const std::optional<loop_flag>& flag, index_t most);

  bool has_sound_inputs();
  std::size_t submit_call(const owned_call& call);
  void rehearse(const loop& whole);
  bool rehearse_until_steady(const loop& whole);
  void note_traffic(loop& of);
  planned_loop plan(loop& whole, loop* outer);
  /// Returns whether the graph has run, or failed.
  bool run_graph(loop& whole, saved_writes& before);
  bool spreads_failure(const held_plan& held);
  void await_predecessors(const held_plan& held);

  void count_rounds(loop& whole);
  void note_writes(const loop& whole);

  engine& core_;
  const call_list& calls_;
  place_id device_;  // that decides
  std::optional<loop_flag> flag_;
  index_t most_;

  submit_context context_{.is_replay = true, .mode = planning::rehearsal};
  std::uint64_t submitted_ = 0;
  engine_version steady_{};
  traffic_table traffic_;  // when it was last noted
};

}  // namespace placid::detail
