// A box of cells, seen row by row: the form in which via() reads and changes its state.
#pragma once

#include "coherence/array_state.hpp"

namespace placid::detail {

/// Operations are still ordered by boxes: each waits for the last writer of any row of its copy.
///
/// The methods that take the graph note a use by its current operation. They change the cell, so
/// they need a `part` that is all of its box.
class row_holders {
public:
  /// `wanted` may be empty if the cell is_by_rows(). It only tells which pool to use.
  row_holders(const array_state& array, cell& held, const region& part, const row_set& wanted = {});

  [[nodiscard]] const row_set& all() const { return all_; }
  /// One for each replica, in their order.
  [[nodiscard]] std::span<const held_rows> copies() const { return rows_.copies; }
  held_rows& in(const instance* copy) {
    return *std::ranges::find(rows_.copies, copy, &held_rows::copy);
  }
  [[nodiscard]] const fill_value& filling() const { return rows_.filling; }
  [[nodiscard]] const row_set& filled() const { return rows_.filled; }

  /// The rows that would be lost with a copy.
  [[nodiscard]] row_set only_in(const instance* copy);

  /// The rows are brought to `copy`. They are as original there as in `beside`, if that is not
  /// null.
  void note_fetch(task_graph& graph, const instance* copy, const row_set& rows,
                  const instance* beside);
  /// They are written there, which leaves them stale everywhere else.
  void note_write(task_graph& graph, const instance* copy, const row_set& rows, access_mode mode);
  /// Their memory there holds sums for another place, and so not their values.
  void note_sums(task_graph& graph, const instance* copy, const row_set& rows);

  /// As cell::drop_failed_copies.
  void drop_failed(const failure_log& failures);

private:
  held_rows& overwrite(task_graph& graph, const instance* copy, const row_set& rows);
  void store();

  cell& cell_;
  row_set all_;
  scattered_rows rows_;
};

/// A failed transfer leaves garbage marked valid. This invalidates it where a sound copy remains.
void drop_failed_copies(const array_state& array, cell& held, const failure_log& failures);

/// Those of `rows` that some copy has, among the copies that is_there() accepts.
row_set rows_held(array_state& array, const row_set& rows, row_set held_rows::*kind,
                  const std::function<bool(const instance&)>& is_there);

}  // namespace placid::detail
