// When the planned work is expected to finish, and so when each place is next free.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "execute/task_graph.hpp"
#include "placement/durations.hpp"

namespace placid::detail {

/// Each operation is put at the end of its place's queue as it is planned. Estimates are wrong and
/// get better, so now and then the unfinished ones are laid out again from the present. It also
/// decides which operations are timed. Used only under the engine's lock.
class forecast final : public graph_observer {
public:
  struct queue {
    double free = 0;
    double urgent_free = 0;  // for tasks that overtake the others
    double inward_free = 0;  // for copies
    std::size_t length = 0;
  };

  forecast(const topology& machine, task_graph& graph, executor& runner, durations& learned,
           int host_threads);

  /// Brings the forecast up to date, as far as that is worth the cost. The forecast follows the
  /// graph only for a while after each call.
  void update(double now);
  /// The caller has waited, so much may have finished.
  void note_wait() { next_revision_ = 0; }

  [[nodiscard]] bool is_following() const { return is_following_; }
  /// How many operations it has seen finish.
  [[nodiscard]] std::size_t finished() const { return finished_; }

  void note(operation& op, std::span<operation* const> predecessors) override;

  [[nodiscard]] const queue& queue_at(place_id place) const { return queues_[place.ordinal() + 1]; }
  /// 0 if it is known to have finished.
  [[nodiscard]] double end_of(op_ref earlier) const {
    const std::uint32_t slot = slot_of(earlier);
    return slot != none ? entries_[slot].end : 0;
  }

private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  struct entry {
    op_ref op;
    task_type* type = nullptr;  // null for a copy
    std::size_t link = 0;       // of a copy
    double work = 0;
    place_id place = place_id::host();  // of a copy, its target
    bool is_urgent = false;
    bool is_timed = false;
    double first_since = -1;  // when it was first seen with nothing before it
    double end = 0;
    std::array<std::uint32_t, 3> after{none, none, none};  // the predecessors that end last
  };

  /// Timing goes in runs, because a kernel's share of its device shows only if its neighbours are
  /// timed too.
  struct sampling {
    double untimed_seconds = 0;
    int run_left = 0;
  };

  [[nodiscard]] std::uint32_t slot_of(op_ref earlier) const {
    if (entries_.empty() || earlier.serial < entries_.front().op.serial) return none;
    const operation* op = earlier.live();
    if (op == nullptr || op->forecast_slot >= entries_.size()) return none;
    return entries_[op->forecast_slot].op == earlier ? op->forecast_slot : none;
  }
  entry& add(operation& op);
  double seconds_of(const entry& each);
  void lay_out(entry& each, bool is_revision);
  bool wants_timing(const entry& added, const operation& op);
  void revise();
  void forget_counts();
  void start_following();
  void stop_following();

  task_graph& graph_;
  executor& executor_;
  durations& learned_;
  const double host_threads_;
  std::vector<entry> entries_;  // in the order planned
  std::vector<std::uint32_t> moved_to_;
  std::vector<queue> queues_;                       // the host, then each device
  std::vector<std::array<sampling, 2>> samplings_;  // the same, for tasks and for copies
  bool is_following_ = false;
  std::size_t notes_since_update_ = 0;
  std::size_t finished_ = 0;
  double now_ = 0;
  double next_revision_ = 0;
  std::size_t most_entries_ = 0;
};

}  // namespace placid::detail
