// Makes an event of each operation as it is planned, for the trace, the graph and the report.
#pragma once

#include <map>
#include <optional>
#include <placid/observation.hpp>
#include <unordered_map>
#include <unordered_set>

#include "observe/chain_log.hpp"
#include "observe/graph_drawing.hpp"
#include "observe/output_file.hpp"
#include "residency/plan_observer.hpp"

namespace placid::detail {

class planner;
class trace_drainer;

class trace_builder final : public plan_observer, immovable {
public:
  static bool needs_times(const observation& wanted) {
    return !wanted.trace.empty() || wanted.report || wanted.profile;
  }
  static bool is_needed(const observation& wanted) {
    return needs_times(wanted) || !wanted.graph.empty();
  }

  /// Throws usage_error if a file cannot be written.
  trace_builder(const observation& wanted, const topology& machine, executor& runner,
                planner& plans);
  ~trace_builder();

  void note_task(operation& op, const step& task, std::span<const request> requests) override;
  void note_filling(const step& fill) override;
  void note_transfer(operation& op, const planned_transfer& copy) override;
  void note_outside_use(std::span<const request> requests) override;
  /// wait() has handed the array back. Unless it `may_change`, its copies have stayed valid.
  void note_wait(array_state& array, bool may_change);
  /// One call has brought cells from other ranks, for a write() or a wait().
  void note_messages(const array_state& array, transfer_reason reason, std::size_t bytes);

  /// Counts a chain of tiled loops, and describes it.
  chain_label note_chain(std::size_t loops, std::size_t tiles, chain_end reason);
  /// Sets the chain of the operations that are planned next. Null for none.
  void set_chain(chain_label label) { chain_ = std::move(label); }

  /// Null unless a report or a profile was asked for.
  std::shared_ptr<const run_profile> profile();
  /// Adds the operations that the trace has yet to show, with their failures.
  void list_needed_outcomes(std::unordered_set<serial_number>& named);
  /// Writes what is known so far, for a program that an error may be about to end.
  void save();
  /// After everything has run: completes and closes the files.
  void finish();

private:
  event_pointer begin(const operation& op);
  void submit(operation& op, event_pointer made);
  void name_task(const operation& op, const step& task, event& made);
  void describe_gather(const request& rows, const request& packed, event& made) const;

  planner& plans_;
  std::optional<output_file> trace_file_;
  std::optional<output_file> graph_file_;
  std::optional<graph_drawing> graph_;
  std::unique_ptr<trace_drainer> drainer_;
  std::unordered_map<const task_forms*, std::string> unnamed_;
  antecedents found_;
  chain_label chain_;
  /// Calls and bytes, by the array's name and the reason.
  std::map<std::pair<std::string, transfer_reason>, std::pair<std::size_t, std::size_t>> messages_;
};

}  // namespace placid::detail
