// What is known about a box of cells: which copies hold it, and who is using each.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "coherence/fillings.hpp"
#include "coherence/instance.hpp"
#include "coherence/row_authors.hpp"
#include "coherence/scattered_rows.hpp"
#include "execute/task_graph.hpp"

namespace placid::detail {

/// Some cells in one copy. Validity is kept apart from users: an invalid replica keeps its writer
/// and readers, because the next write into that memory must still wait for them.
struct replica {
  instance* copy = nullptr;
  bool valid = false;
  bool is_original = false;  // the value was written here, and not fetched
  op_ref writer{};           // if it failed or was skipped, the value here is spoiled
  std::vector<op_ref> readers{};
  /// If there are any, they say what is spoiled, and `writer` is only the last of them.
  row_authors authors{};

  /// The graph's current operation reads these bytes, and has been ordered after their writer.
  void note_reader(task_graph& graph) {
    // If it follows the last reader it replaces that one, since waiting for it covers both.
    if (readers.empty() || !graph.is_after(readers.back())) return add_reader(graph.current());
    readers.back() = graph.current();
  }

  void add_reader(op_ref reader) {
    if (readers.size() == readers.capacity()) thin_readers();
    readers.push_back(reader);
  }

  /// The graph's current operation writes them, and makes them valid.
  void note_write(task_graph& graph) {
    graph.order_after(writer);
    for (const op_ref& reader : readers) graph.order_after(reader);
    readers.clear();
    writer = graph.current();
    valid = true;
    is_original = false;
    if (authors) [[unlikely]]
      authors = {};
  }

  /// The graph's current operation needs the values of some rows. If it `only_keeps` them, that is
  /// as for task_graph::keep_result_of.
  void use_values(task_graph& graph, const row_choice& chosen, bool only_keeps = false) const {
    if (authors) [[unlikely]]
      return use_authors(graph, chosen, only_keeps);
    only_keeps ? graph.keep_result_of(writer) : graph.use_result_of(writer);
  }
  /// Notes later writers of some rows. The last writer so far had the others in `range`.
  void add_authors(std::span<const row_author> added, row_run range);
  void set_authors(std::vector<row_author> all);
  void forget_sound_authors(const failure_log& failures);

  /// Whether an unfinished body of the user's reads it on the host. That may take any time.
  [[nodiscard]] bool is_read_by_host_task(bool counts_loops) const {
    return std::ranges::any_of(readers, [&](const op_ref& reader) {
      if (reader.is_finished()) return false;
      const operation& op = *reader.op;
      return op.kind == operation_kind::task && !op.processor.is_device() &&
             !op.forms->is_message && (counts_loops || !op.forms->is_loop());
    });
  }

  void append_unfinished_users(std::vector<op_ref>& users) const {
    if (!writer.is_finished()) users.push_back(writer);
    for (const op_ref& reader : readers) {
      if (!reader.is_finished()) users.push_back(reader);
    }
  }

  friend bool operator==(const replica&, const replica&) = default;

private:
  void use_authors(task_graph& graph, const row_choice& chosen, bool only_keeps) const;
  [[gnu::noinline]] void thin_readers() {
    std::size_t kept = 0;
    lane_point last;  // of the reader kept last, if it has been issued
    for (const op_ref& reader : readers) {
      const operation* op = reader.live();
      if (op == nullptr) continue;
      lane_point point;
      if (op->is_resolved() && !op->is_due) {
        point = op->issued;
        if (point.where == nullptr || point.where->reached(point.sequence)) continue;
        // Waiting for a later operation on a lane covers an earlier one.
        if (point.where == last.where && point.sequence >= last.sequence &&
            point.where->keeps_order())
          --kept;
      }
      last = point;
      readers[kept++] = reader;
    }
    readers.resize(kept);
    readers.reserve(std::max<std::size_t>(2 * kept, 8));
  }
};

struct cell {
  std::vector<replica> replicas;  // one for each copy whose box covers the cell
  /// The task that was to write it but got no memory. A write of the whole box clears it.
  serial_number lost_by = 0;
  /// The value that a fill without a place gave it. A copy that needs it writes it for itself.
  fill_value filling{};
  /// What via() has left of some rows only. row_holders reads and changes it.
  scattering scattered{};

  /// No copy has its value any more.
  void invalidate() {
    for (replica& each : replicas) each.valid = false;
    lost_by = 0;
    if (filling) [[unlikely]]
      filling.reset();
    if (scattered) [[unlikely]]
      scattered = {};
  }
  /// The same for one copy.
  void invalidate(const instance* copy) {
    in(copy).valid = false;
    if (scattered.find(copy) != nullptr) lose_rows(copy);
  }
  /// Whether any of its rows may be valid there.
  [[nodiscard]] bool has_values_in(const replica& held) const {
    return held.valid || scattered.find(held.copy) != nullptr;
  }

  /// Whether its rows differ in where they are valid, or in who wrote them there.
  [[nodiscard]] bool is_by_rows() const {
    return scattered || std::ranges::any_of(replicas, [](const replica& each) {
             return each.valid && each.authors;
           });
  }

  replica& in(const instance* copy) {
    replica* found = replicas.data();
    while (found->copy != copy) [[unlikely]]
      ++found;
    return *found;
  }

  /// The graph's current operation reads the cell in `copy`, to which it has been fetched.
  void note_read(task_graph& graph, const instance* copy, const row_choice& rows = all_rows) {
    note_update(graph, copy, rows).note_reader(graph);
  }

  /// The same if it writes the cell too, so that it need not be noted as a reader.
  replica& note_update(task_graph& graph, const instance* copy, const row_choice& rows = all_rows) {
    if (lost_by != 0) graph.use_result_of({nullptr, lost_by});
    replica& held = in(copy);
    held.use_values(graph, rows);
    return held;
  }

  /// The current operation writes the cell in `copy`, which leaves every other copy stale.
  void note_write(task_graph& graph, const instance* copy, access_mode mode,
                  const row_choice& rows = all_rows) {
    replica& held = in(copy);
    if (mode == access_mode::write && has_values_in(held)) held.use_values(graph, rows, true);
    invalidate();
    held.note_write(graph);
    held.is_original = true;
  }

  /// The current operation is one of several that write the cell. A later one notes the write.
  void note_shared_write(task_graph& graph, const instance* copy, access_mode mode) {
    const replica& held = in(copy);
    const bool reads = is_reading(mode);
    if (mode == access_mode::write && has_values_in(held)) held.use_values(graph, all_rows, true);
    if (reads && lost_by != 0) graph.use_result_of({nullptr, lost_by});
    reads ? held.use_values(graph, all_rows) : graph.order_after(held.writer);
    for (const op_ref& reader : held.readers) graph.order_after(reader);
  }

  /// A failed transfer leaves garbage marked valid. If a sound replica remains, this invalidates
  /// the spoiled ones. It is not for a cell that is_by_rows().
  void drop_failed_copies(const failure_log& failures) {
    const auto is_sound = [&](const replica& each) {
      return each.valid && !failures.find(each.writer.serial);
    };
    // A ghost is never a source, so it cannot be the one that remains.
    const auto sound = std::ranges::find_if(
        replicas, [&](const replica& each) { return !each.copy->is_ghost() && is_sound(each); });
    if (sound == replicas.end() && !filling) return;
    for (replica& each : replicas) each.valid = &each == std::to_address(sound) || is_sound(each);
  }
  /// Forgets the operations that no longer matter, so that equal neighbours look equal.
  void forget_finished(const failure_log& failures) {
    for (replica& each : replicas) {
      std::erase_if(each.readers, [](const op_ref& reader) { return reader.is_finished(); });
      each.is_original &= each.valid;
      if (each.authors)
        has_values_in(each) ? each.forget_sound_authors(failures) : void(each.authors = {});
      if (each.writer.is_finished() && !(has_values_in(each) && failures.find(each.writer.serial)))
        each.writer = {};
    }
  }

  friend bool operator==(const cell&, const cell&) = default;

private:
  void lose_rows(const instance* copy);
};

}  // namespace placid::detail
