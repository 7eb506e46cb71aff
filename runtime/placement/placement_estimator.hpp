// What a task would cost at each place that can run it.
#pragma once

#include <cstdint>
#include <deque>
#include <placid/placement.hpp>
#include <span>
#include <vector>

#include "placement/forecast.hpp"
#include "plan/planner.hpp"

namespace placid::detail {

/// What matters about a task for choosing its place. The task has not been lowered yet.
struct open_task {
  struct need {
    array_state* array;  // null for scratch
    region cells;
    std::size_t bytes;
    bool reads;
    bool writes;
    std::optional<place_id> fixed;  // unless it follows the task
  };

  task_to_place shown{};
  const task_forms* forms = nullptr;
  const void* body = nullptr;
  index_t work = 0;
  std::vector<need> needs{};
};

/// The index of the option that earliest_finish takes.
std::size_t best_option(std::span<const placement_option> options);

/// Used only under the engine's lock.
class placement_estimator {
public:
  placement_estimator(const topology& machine, planner& plans, executor& runner, int host_threads);

  forecast& outlook() { return forecast_; }
  task_type& type_of(const open_task& task) {
    return learned_.type_of(task.forms, task.body, task.shown.name, task.work, task.shown.bytes);
  }

  /// One option for each place, valid until the next call. The forecast is current at `now`.
  std::span<const placement_option> weigh(const open_task& task, task_type& type,
                                          std::span<const place_id> places, double now);

  /// The planner does not yet know of the tasks in the pending queue, so they are tracked here.
  void note_held(std::uint64_t entry, const step& task);
  void forget_held_before(std::uint64_t entry);

private:
  /// A place that has, or will have, a valid copy of some cells.
  struct holder {
    place_id place;
    bool is_pageable;
    double ready;
  };

  struct tally {
    double ready = 0;         // of what is there
    double source_ready = 0;  // of what is not
    double copy_seconds = 0;
    double move_seconds = 0;
    std::size_t bytes_to_copy = 0;
    std::size_t bytes_to_take = 0;
  };

  struct site {
    const place_memory* memory;
    double held_seconds = 0;
    tally sum{};
    // The latest values of `visits_` at which this place had memory, or values, for the cells.
    std::uint64_t has_memory = 0;
    std::uint64_t has_value = 0;
  };

  struct held_use {
    std::uint64_t entry;
    region cells;
    place_id place;
    bool writes;
    double ready;
  };

  struct held_task {
    std::uint64_t entry;
    place_id processor;
    double seconds;
    std::vector<const array_state*> arrays;
  };

  bool find_held(const array_state& array, const region& cells);
  void weigh_need(const open_task::need& wanted, std::span<const place_id> places);
  void weigh_cells(const open_task::need& wanted, std::size_t bytes,
                   std::span<const replica> copies, std::span<const place_id> places);
  [[nodiscard]] double fastest_rate(place_id to) const;
  [[nodiscard]] double seconds_to_send(std::size_t bytes, place_id from, place_id to) const;
  void fill_in(placement_option& option, place_id place, bool overtakes) const;

  durations learned_;
  forecast forecast_;
  std::vector<site> sites_;  // by place
  std::vector<holder> holders_;
  std::uint64_t visits_ = 0;  // to boxes of cells
  std::vector<place_id> offered_;
  std::vector<placement_option> options_;
  std::deque<held_task> held_;
  std::unordered_map<const array_state*, std::vector<held_use>> held_uses_;  // oldest first
  double now_ = 0;
};

}  // namespace placid::detail
