// What cached steps have done to an array's cells, noted now and applied when somebody looks.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "coherence/cell.hpp"
#include "geometry/box_map.hpp"

namespace placid::detail {

/// How a step leaves the cells of one array. It does not depend on how it found them.
struct array_change {
  struct replica_change {
    instance* copy;
    bool valid;
    bool is_original;
    bool is_read;  // since it was last written
    /// The number within the step of the operation that wrote it last, if any did.
    std::optional<std::uint32_t> writer;
    /// The same for each that wrote only some rows, if the others may be older.
    std::vector<std::pair<std::uint32_t, row_set>> authors{};
  };
  struct cell_change {
    region cells;
    row_run rows;  // of those
    fill_value filling;
    scattering scattered;
    std::vector<replica_change> replicas;
  };

  std::vector<cell_change> boxes;
  bool writes = false;  // some copy's memory
};

/// The steps that have changed an array since anything else looked at its cells, the latest last.
///
/// A step that runs again sets all that it set before, so only its latest run is kept. And once the
/// same steps have come round in the same order, each finds the cells as it did the last time. The
/// cycle is then *steady*, and a step costs the same however many boxes the array has.
class change_cycle {
public:
  struct run {
    std::shared_ptr<const array_change> change;
    op_ref first;  // the step's operation, with the serial number of the first one inside it
    std::size_t operations;
  };

  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] std::span<const run> runs() const { return runs_; }
  [[nodiscard]] bool is_steady_for(const array_change& next) const {
    return repeats_ >= runs_.size() && comes_next(next);
  }

  /// Forgets the runs before this step's last run. Call it on settled cells, for a step that is not
  /// steady.
  void turn_to(const array_change& next);
  /// Notes a run of a step. Unless the cycle is steady for it, turn_to() comes first.
  void add(const std::shared_ptr<const array_change>& change, op_ref first, std::size_t operations);

  /// Applies the runs that have not been applied.
  box_map<cell>& settle(box_map<cell>& cells);
  /// The same, and forgets them.
  [[gnu::noinline]] void end(box_map<cell>& cells);

private:
  [[nodiscard]] bool comes_next(const array_change& next) const {
    return !runs_.empty() && runs_.front().change.get() == &next;
  }

  std::vector<run> runs_;
  std::size_t applied_ = 0;
  std::size_t repeats_ = 0;  // how many in a row have been the one that came next
};

}  // namespace placid::detail
