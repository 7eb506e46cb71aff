// Turns tasks into part of a graph that the caller is capturing.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "call/call_list.hpp"
#include "engine/session.hpp"
#include "execute/graphs/outer_capture.hpp"

namespace placid::detail {

/// The caller may launch that graph any number of times, unseen. So it must end in the state that
/// it begins in, and nothing that it names may move.
///
/// The tasks are recorded, then *rehearsed*: planned and run without their bodies, which makes
/// their copies and brings the inputs, until a round changes no copy. The next round is the graph.
/// Each round ends with the caller's own memory as the only valid copy of what was adopted.
class stream_capture {
public:
  explicit stream_capture(engine& core) : core_(core) {}

  void capture(const caller_stream& origin, const std::function<void()>& tasks);
  /// No graph is running, or will be launched again.
  void release();

private:
  struct captured {
    std::shared_ptr<const call_list> tasks;
    std::list<guard_state> holds{};
    std::optional<outer_capture> work{};
  };

  /// What a refusal puts back.
  struct array_before {
    array_handle* array;
    cell_set written;
    /// Only if an earlier graph depends on it.
    std::vector<std::pair<region, const instance*>> valid{};
    std::vector<std::pair<region, cell>> others{};  // fillings and scattered rows
    bool is_shared = false;
  };

  static std::vector<array_before> hold_arrays(session& locked, captured& made);
  static void pin_copies(session& locked, captured& made);
  void take_back(session& locked, std::vector<array_before>& arrays) const;
  static void let_go(session& locked, captured& made);
  static void check_sharing(const std::vector<array_before>& arrays);

  /// Returns whether it made or freed a copy.
  bool play(const call_list& tasks, const caller_stream& origin, planning mode, held_plan* held);
  void write_graph(captured& made, const caller_stream& origin,
                   const std::vector<array_before>& arrays);

  engine& core_;
  std::mutex capturing_;  // never taken with the engine's lock held
  std::list<captured> graphs_;
  std::uint64_t number_ = 0;  // of the latest capture
};

}  // namespace placid::detail
