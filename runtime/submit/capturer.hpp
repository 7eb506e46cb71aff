// Turns tasks into part of a graph that the caller is capturing.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "execute/outer_capture.hpp"
#include "submit/engine.hpp"

namespace placid::detail {

/// The caller may launch that graph any number of times, unseen. So it must end in the state that
/// it begins in, and nothing that it names may move.
///
/// The tasks are recorded, then *rehearsed*: planned and run without their bodies, which makes
/// their copies and brings the inputs, until a round changes no copy. The next round is the graph.
/// Each round ends with the caller's own memory as the only valid copy of what was adopted.
class capturer {
public:
  explicit capturer(engine& core) : core_(core) {}

  void capture(const caller_stream& origin, const std::function<void()>& tasks);
  /// No graph is running, or will be launched again.
  void release();

private:
  struct captured {
    std::shared_ptr<const script> tasks;
    std::list<hold> holds{};
    std::optional<outer_capture> work{};
  };

  /// What a refusal puts back.
  struct array_before {
    array_handle* array;
    cell_set written;
    /// Only if an earlier graph depends on it.
    std::vector<std::pair<region, const instance*>> valid{};
    bool is_shared = false;
  };

  // With the engine's lock held.
  std::vector<array_before> hold_arrays(captured& made);
  void pin_copies(captured& made);
  void take_back(std::vector<array_before>& arrays);
  void let_go(captured& made);
  static void check_sharing(const std::vector<array_before>& arrays);

  /// Returns whether it made or freed a copy.
  bool play(const script& tasks, const caller_stream& origin, planning mode,
            std::vector<operation*>* held);
  void write_graph(captured& made, const caller_stream& origin,
                   const std::vector<array_before>& arrays);

  engine& core_;
  std::mutex capturing_;  // never taken with the engine's lock held
  std::list<captured> graphs_;
  std::uint64_t number_ = 0;  // of the latest capture
};

}  // namespace placid::detail
