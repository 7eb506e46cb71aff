// Finds the cells that are stale in a copy, and the nearest copy that has each of them.
#pragma once

#include <vector>

#include "coherence/array_state.hpp"
#include "places/topology.hpp"
#include "residency/plan_observer.hpp"

namespace placid::detail {

struct stale_box {
  wanted_cells target;
  instance* source;  // null if the cells have a filling
  const std::vector<std::byte>* filling;
  /// Cells whose writers may end differently are not copied together, or one failure would
  /// spoil both, and the quicker would wait for the slower. 0 if the writer is known to be sound.
  serial_number writer;
};

/// It plans nothing: transfer_planner turns what it finds into operations.
class source_finder {
public:
  source_finder(const topology& machine, const task_graph& graph, const failure_log& failures)
      : machine_(machine), graph_(graph), failures_(failures) {}

  [[nodiscard]] bool can_copy(const instance& from, const instance& to) const;

  /// Returns those of the wanted cells that are only on devices with no link to their copy.
  std::vector<wanted_cells> find(array_state& array, std::span<const wanted_cells> wanted,
                                 transfer_reason reason);
  /// Finds what is valid in `from` and not in `to`.
  void find_in(array_state& array, instance& from, instance& to);
  /// What the last search found. The caller may reorder or clear it.
  std::vector<stale_box>& stale() { return stale_; }

private:
  [[nodiscard]] int distance(const instance& from, const instance& to) const;
  std::pair<const replica*, int> nearest_source(const cell& held, const instance& to);
  void note_stale(const replica& source, const wanted_cells& target);
  void note_stale(const array_state& array, const replica& source, const wanted_cells& box,
                  row_set rows);
  [[gnu::noinline]] void note_stale_rows(const array_state& array, cell& held,
                                         const wanted_cells& target,
                                         std::vector<wanted_cells>& out_of_reach);

  const topology& machine_;
  const task_graph& graph_;
  const failure_log& failures_;
  transfer_reason reason_{};  // of the search under way
  std::vector<stale_box> stale_;
};

}  // namespace placid::detail
