// Builds operations and their edges, and recycles the finished ones.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <unordered_set>
#include <utility>
#include <vector>

#include "execute/executor.hpp"
#include "execute/op_ref.hpp"
#include "execute/operation.hpp"
#include "execute/stream_scope.hpp"
#include "execute/submit_context.hpp"

namespace placid::detail {

/// Whom a signal tells: a thread, and a lane that is then ordered after it. Either may be null.
struct signal_target {
  waiter* listener = nullptr;
  lane* bridge = nullptr;
};

/// Sees each operation as it is committed, before anything can run it.
class graph_observer {
public:
  virtual void note(operation& op, std::span<operation* const> predecessors) = 0;

protected:
  ~graph_observer() = default;
};

class task_graph {
public:
  /// In the order that they are told.
  enum class observing : std::uint8_t { forecast, timeline };

  explicit task_graph(executor& runner) : executor_(runner), failures_(runner.failures()) {}

  /// Null for none.
  void set_observer(observing role, graph_observer* observer) {
    observers_[static_cast<std::size_t>(role)] = observer;
  }

  /// Starts a new operation. Until something names it, it may be abandoned by starting another.
  operation& begin(operation_kind kind, place_id processor, int priority);
  void begin_signal(signal_target target);
  [[nodiscard]] op_ref current() const { return {current_, current_->occupant}; }

  /// Those that the current operation goes after, so far.
  [[nodiscard]] std::span<operation* const> predecessors() const { return predecessors_; }
  /// The last `count` operations planned, as an observer knows them.
  [[nodiscard]] repeatable latest_run_records(std::size_t count) const;
  /// Null unless the runtime is observed.
  [[nodiscard]] operation_timer* observed_by() const { return executor_.observed_by(); }

  /// The operation last committed, or else one that is over and has the last one's number.
  [[nodiscard]] op_ref last_planned() const {
    const bool committed = !in_flight_.empty() && in_flight_.back()->occupant == last_serial_;
    return {committed ? current_ : nullptr, last_serial_};
  }

  /// Whether `earlier` is the current operation, or already one of its predecessors.
  [[nodiscard]] bool is_after(op_ref earlier) const {
    const operation* named = earlier.live();
    return named != nullptr && named->last_waiter == last_serial_;
  }
  /// The current operation goes after `earlier`.
  void order_after(op_ref earlier) {
    operation* named = earlier.live();
    if (named == nullptr || named->last_waiter == last_serial_) return;
    named->last_waiter = last_serial_;
    predecessors_.push_back(named);
  }

  /// The same, and it is skipped if `writer` failed or was skipped.
  void use_result_of(op_ref writer) {
    order_after(writer);
    if (writer.live() == nullptr && (writer.serial == 0 || !failures_.any_spoiled())) return;
    std::vector<serial_number>& inputs = current_->inputs;
    if (inputs.empty() || inputs.back() != writer.serial) inputs.push_back(writer.serial);
  }

  /// The current operation leaves some of `writer`'s values as they are. It is skipped only if
  /// those were sound, and the copy that was to bring them failed.
  void keep_result_of(op_ref writer) {
    const operation* named = writer.live();
    if (named != nullptr ? named->kind != operation_kind::task : failures_.any_spoiled())
      current_->inputs.push_back(writer.serial | operation::only_kept);
  }

  [[nodiscard]] const failure_log& failures() const { return failures_; }
  void order_after_everything();
  /// The same, for the operations of some rounds of a recording.
  void order_after_rounds(std::uint64_t round);
  /// Links the current operation to its predecessors.
  void commit();
  /// The same for a cached step, which stands for this many operations and calls.
  void commit_step(std::size_t operations, std::size_t calls);

  /// The committed operations that were ready at once, as a list for executor::start.
  operation* take_ready() {
    ready_end_ = &ready_;
    if (context_.is_replay) context_ = {};
    return std::exchange(ready_, nullptr);
  }

  [[nodiscard]] serial_number last_serial() const { return last_serial_; }
  /// Every operation before this one has finished.
  [[nodiscard]] serial_number oldest_serial() const {
    return in_flight_.empty() ? last_serial_ + 1 : in_flight_.front()->occupant;
  }
  /// Operations committed and not yet reclaimed. A cached step counts once more for each call.
  [[nodiscard]] std::size_t backlog() const { return in_flight_.size() + cached_calls_; }
  /// Those operations, in the order planned.
  [[nodiscard]] const std::vector<operation*>& unfinished() const { return in_flight_; }
  /// The backlog holds much freed memory, so the next submission should wait for that.
  void note_congestion() { congested_ = true; }
  bool take_congestion() { return congested_ && std::exchange(congested_, false); }
  /// Whether large operations wait for memory now, and so should be paced.
  void set_paced(bool paces) { paced_ = paces; }
  [[nodiscard]] bool is_paced() const { return paced_; }
  /// While this is set, a writer that has finished is treated like one that has not. A plan made
  /// meanwhile is then right whenever it runs.
  void set_keeps_writers(bool keeps) { keeps_writers_ = keeps; }
  [[nodiscard]] bool keeps_writers() const { return keeps_writers_; }

  /// For the operations begun from now until take_ready().
  void set_context(const submit_context& context) { context_ = context; }
  [[nodiscard]] bool is_replaying() const { return context_.is_replay; }
  [[nodiscard]] planning mode() const { return context_.mode; }
  [[nodiscard]] std::uint64_t capture() const { return context_.capture; }

  /// Its entry is the operation last planned.
  void open_scope(stream_scope& open);
  void close_scope(stream_scope& open) { std::erase(scopes_, &open); }
  [[nodiscard]] bool has_scopes() const { return !scopes_.empty(); }
  /// This thread's innermost, or null.
  [[nodiscard]] stream_scope* own_scope() const;
  /// This thread's tasks may now be planned by another.
  void widen_scopes();

  /// Reuses the records of finished operations; see executor::poll_lanes.
  void reclaim(bool to_the_end = true);
  void poll_lanes() { executor_.poll_lanes(true); }
  /// Adds every operation whose outcome an unfinished one may still ask for.
  void list_needed_outcomes(std::unordered_set<serial_number>& named) const;

private:
  void refill();
  void join_scopes();

  executor& executor_;
  failure_log& failures_;
  std::vector<std::vector<operation>> chunks_;
  std::vector<operation*> free_;
  std::vector<operation*> in_flight_;  // oldest first
  operation* current_ = nullptr;
  std::vector<operation*> predecessors_;
  std::array<graph_observer*, 2> observers_{};
  serial_number last_serial_ = 0;
  std::size_t cached_calls_ = 0;
  submit_context context_;
  std::vector<stream_scope*> scopes_;
  bool congested_ = false;
  bool paced_ = false;
  bool keeps_writers_ = false;
  operation* ready_ = nullptr;
  operation** ready_end_ = &ready_;
};

}  // namespace placid::detail
