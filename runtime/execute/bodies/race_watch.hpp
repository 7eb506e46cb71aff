// Runs the operations of one call in turn, and fails one whose iterations or threads race.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/label.hpp"
#include "execute/bodies/cell_history.hpp"
#include "geometry/layout.hpp"

namespace placid::detail {

struct operation;

/// A view of cells that the call may write.
struct watched_view {
  layout memory;
  int rank;
  label name;
  bool is_teams = false;
};

/// The parts of a call share one. It is only for bodies that the host runs.
class race_watch {
public:
  /// Returns the number for one more of the call's operations.
  std::size_t add_part() { return parts_++; }
  /// Calls `body`, which runs all of that operation on this thread. Throws std::logic_error for a
  /// race.
  void run(std::size_t part, const operation& op, const std::vector<watched_view>& views,
           const std::function<void()>& body);

  /// Null unless the running body is being watched.
  static race_watch* current();

  // These are for that body.
  /// Returns the number for the view's record.
  int add_view(const watched_view& added);
  void note_use(int view, use_kind use, const indices& cell);
  /// Returns whether it is still looking.
  bool begin_iteration(index_t number, int rank, const indices& at);
  void rename_iteration(int rank, const indices& at) {
    (void)begin_iteration(history_.current().iteration, rank, at);
  }
  void begin_thread(int thread, std::size_t barriers);
  void end_turn() { history_.end_turn(); }

private:
  [[nodiscard]] std::string describe(const race& found) const;
  void forget();

  static inline thread_local race_watch* innermost_ = nullptr;

  std::atomic<std::size_t> parts_{0};
  std::mutex lock_;
  std::set<std::size_t> parts_run_;  // since the history began
  const operation* running_ = nullptr;
  std::vector<watched_view> views_;  // of that
  cell_history history_;
};

}  // namespace placid::detail
