// What is known about a box of cells: which copies hold it, and who is using each.
#pragma once

#include <vector>

#include "coherence/instance.hpp"
#include "execute/task_graph.hpp"

namespace placid::detail {

/// Some cells in one copy. Validity is kept apart from users: an invalid replica keeps its writer
/// and readers, because the next write into that memory must still wait for them.
struct replica {
  instance* copy = nullptr;
  bool valid = false;
  op_ref writer{};  // if it failed or was skipped, the value here is spoiled
  std::vector<op_ref> readers{};

  /// The graph's current operation reads these bytes.
  void note_read(task_graph& graph) {
    graph.use_result_of(writer);
    if (readers.size() == readers.capacity()) thin_readers();
    readers.push_back(graph.current());
  }

  /// The graph's current operation writes them, and makes them valid.
  void note_write(task_graph& graph) {
    graph.order_after(writer);
    for (const op_ref& reader : readers) graph.order_after(reader);
    readers.clear();
    writer = graph.current();
    valid = true;
  }

  void append_unfinished_users(std::vector<op_ref>& users) const;

  friend bool operator==(const replica&, const replica&) = default;

private:
  void thin_readers();
};

struct cell {
  std::vector<replica> replicas;  // one for each copy whose box covers the cell
  /// The task that was to write it but got no memory. Set only while no replica is valid.
  serial_number lost_by = 0;

  replica& in(const instance* copy) {
    replica* found = replicas.data();
    while (found->copy != copy) ++found;
    return *found;
  }

  /// The graph's current operation reads the cell in `copy`, to which it has been fetched.
  void note_read(task_graph& graph, const instance* copy) {
    if (lost_by != 0) graph.use_result_of({nullptr, lost_by});
    in(copy).note_read(graph);
  }

  /// The current operation writes the cell in `copy`, which leaves every other copy stale.
  void note_write(task_graph& graph, const instance* copy, access_mode mode) {
    replica& held = in(copy);
    if (mode == access_mode::write && held.valid) graph.keep_result_of(held.writer);
    for (replica& each : replicas) each.valid = false;
    held.note_write(graph);
    lost_by = 0;
  }

  /// The current operation is one of several that write the cell. A later one notes the write.
  void note_shared_write(task_graph& graph, const instance* copy, access_mode mode) {
    const replica& held = in(copy);
    const bool reads = is_reading(mode);
    if (mode == access_mode::write && held.valid) graph.keep_result_of(held.writer);
    if (reads && lost_by != 0) graph.use_result_of({nullptr, lost_by});
    reads ? graph.use_result_of(held.writer) : graph.order_after(held.writer);
    for (const op_ref& reader : held.readers) graph.order_after(reader);
  }

  /// A failed transfer leaves garbage marked valid. If a sound replica remains, this invalidates
  /// the spoiled ones.
  void drop_failed_copies(const failure_log& failures);
  /// Forgets the operations that no longer matter, so that equal neighbours look equal.
  void forget_finished(const failure_log& failures);

  friend bool operator==(const cell&, const cell&) = default;
};

}  // namespace placid::detail
