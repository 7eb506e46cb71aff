// Adds up transfers, waits and running time for each place, and picks the earliest finish.
#include "placement/placement_estimator.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>

namespace placid {

namespace detail {

namespace {

/// The time to start a transfer and to order streams around it.
constexpr double copy_latency_seconds = 10e-6;
constexpr double allocation_seconds = 1e-6;
/// Work that should have finished by now, but has not been seen to, still breaks ties.
constexpr double least_queued_seconds = 0.1e-6;

/// A transfer that fits into the queue's time still delays the transfers behind it.
constexpr double charge_for_copies = 1;
/// Data that moves draws its later tasks' inputs after it, and often has to move back. So it moves
/// only for a lasting difference between queues.
constexpr double charge_for_moves = 6;

}  // namespace

std::size_t best_option(std::span<const placement_option> options) {
  const auto rank = [](const placement_option& each) {
    return std::tuple(each.finish_seconds + charge_for_copies * each.copy_seconds +
                          charge_for_moves * each.move_seconds,
                      each.queue_seconds, ~each.bytes_free);
  };
  std::size_t best = 0;
  auto least = rank(options.front());
  for (std::size_t i = 1; i < options.size(); ++i) {
    if (const auto next = rank(options[i]); next < least) {
      best = i;
      least = next;
    }
  }
  return best;
}

placement_estimator::placement_estimator(const topology& machine, planner& plans, executor& runner,
                                         int host_threads)
    : learned_(machine), forecast_(machine, plans.graph(), runner, learned_, host_threads) {
  for (std::size_t i = 0; i < machine.place_count(); ++i)
    sites_.push_back({&plans.store().accounts[i]});
}

/// Fills `holders_` with the copies that pending tasks will make. Returns whether those tasks leave
/// all other copies stale.
bool placement_estimator::find_held(const array_state& array, const region& cells) {
  holders_.clear();
  const auto uses = held_.empty() ? held_uses_.end() : held_uses_.find(&array);
  if (uses == held_uses_.end()) return false;
  for (const held_use& each : std::views::reverse(uses->second)) {
    if (!overlap(each.cells, cells)) continue;
    const holder found{each.place, false, each.ready};
    const auto known = std::ranges::find(holders_, each.place, &holder::place);
    (known != holders_.end() ? *known : holders_.emplace_back(found)) = found;
    if (each.writes) return true;
  }
  return false;
}

double placement_estimator::fastest_rate(place_id to) const {
  double rate = 1;
  for (const holder& each : holders_) {
    rate = std::min(rate, learned_.seconds_for_each_byte(
                              learned_.link_between(each.place, to, each.is_pageable)));
  }
  return rate;
}

void placement_estimator::weigh_cells(const open_task::need& wanted, std::size_t bytes,
                                      std::span<const replica> copies,
                                      std::span<const place_id> places) {
  const std::uint64_t visit = ++visits_;
  const std::size_t of_held_tasks = holders_.size();
  for (const replica& each : copies) {
    const instance& copy = *each.copy;
    sites_[copy.place.index()].has_memory = visit;
    if (each.valid && !copy.is_ghost())
      holders_.push_back(
          {copy.place, copy.kind == memory_kind::pageable, forecast_.end_of(each.writer)});
  }
  double first_ready = holders_.empty() ? 0 : holders_.front().ready;
  for (const holder& each : holders_) {
    site& there = sites_[each.place.index()];
    there.has_memory = there.has_value = visit;
    there.sum.ready = std::max(there.sum.ready, each.ready);
    first_ready = std::min(first_ready, each.ready);
  }
  for (const place_id place : places) {
    site& there = sites_[place.index()];
    if (there.has_value == visit) continue;
    tally& sum = there.sum;
    sum.bytes_to_take += there.has_memory == visit ? 0 : bytes;
    if (!wanted.reads || holders_.empty() || bytes == 0) {
      sum.ready = std::max(sum.ready, first_ready);
      continue;
    }
    const double seconds = fastest_rate(place) * static_cast<double>(bytes);
    sum.source_ready = std::max(sum.source_ready, first_ready);
    sum.copy_seconds += seconds;
    sum.move_seconds += wanted.writes ? seconds : 0;
    sum.bytes_to_copy += bytes;
  }
  holders_.erase(holders_.begin() + static_cast<std::ptrdiff_t>(of_held_tasks), holders_.end());
}

double placement_estimator::seconds_to_send(std::size_t bytes, place_id from, place_id to) const {
  return static_cast<double>(bytes) *
         learned_.seconds_for_each_byte(learned_.link_between(from, to, false));
}

void placement_estimator::weigh_need(const open_task::need& wanted,
                                     std::span<const place_id> places) {
  if (wanted.fixed || wanted.array == nullptr) {
    for (const place_id place : places) {
      tally& sum = sites_[place.index()].sum;
      if (!wanted.fixed) {
        sum.bytes_to_take += wanted.bytes;
      } else if (wanted.fixed != place) {
        sum.copy_seconds += seconds_to_send(wanted.bytes, *wanted.fixed, place);
      }
    }
    if (wanted.array == nullptr) return;
  }
  const std::size_t bytes = wanted.fixed ? 0 : wanted.bytes;
  if (find_held(*wanted.array, wanted.cells)) return weigh_cells(wanted, bytes, {}, places);
  if (const cell* all = wanted.array->cells().uniform())
    return weigh_cells(wanted, bytes, all->replicas, places);
  wanted.array->cells().inspect(wanted.cells, [&](const cell& each, const region& part) {
    weigh_cells(wanted, bytes > 0 ? wanted.array->shape.bytes_of(part) : 0, each.replicas, places);
  });
}

void placement_estimator::fill_in(placement_option& option, place_id place, bool overtakes) const {
  const site& there = sites_[place.index()];
  const tally& sum = there.sum;
  const forecast::queue& line = forecast_.queue_at(place);
  const std::size_t limit = there.memory->limit();
  option.bytes_to_copy = sum.bytes_to_copy;
  option.bytes_free = limit - std::min(limit, there.memory->load());
  option.queue_seconds = std::max((overtakes ? line.urgent_free : line.free) - now_,
                                  least_queued_seconds * static_cast<double>(line.length)) +
                         there.held_seconds;
  option.move_seconds = sum.move_seconds;
  option.copy_seconds = sum.copy_seconds + (sum.bytes_to_copy > 0 ? copy_latency_seconds : 0);
  if (sum.bytes_to_take > option.bytes_free && place.is_device()) {
    option.copy_seconds +=
        copy_latency_seconds +
        seconds_to_send(sum.bytes_to_take - option.bytes_free, place, place_id::host());
  }
  double start = std::max(option.queue_seconds, sum.ready - now_);
  if (option.copy_seconds > 0) {
    const double link_free = std::max({sum.source_ready, line.inward_free, now_}) - now_;
    start = std::max(start, link_free + option.copy_seconds);
  }
  option.finish_seconds =
      start + option.run_seconds + (sum.bytes_to_take > 0 ? allocation_seconds : 0);
}

std::span<const placement_option> placement_estimator::weigh(const open_task& task, task_type& type,
                                                             std::span<const place_id> places,
                                                             double now) {
  now_ = now;
  if (!std::ranges::equal(places, offered_)) {
    offered_.assign(places.begin(), places.end());
    options_.clear();
    for (const place_id each : places) options_.push_back({exec_place::device(each.ordinal())});
  }
  for (const place_id each : places) sites_[each.index()].sum = {};
  for (const open_task::need& each : task.needs) weigh_need(each, places);
  const double scale = static_cast<double>(task.work) / type.work;
  const bool overtakes = task.shown.priority > 0 && held_.empty();
  for (std::size_t i = 0; i < places.size(); ++i) {
    options_[i].run_seconds = type.at(places[i]).estimate * scale;
    fill_in(options_[i], places[i], overtakes);
  }
  return options_;
}

void placement_estimator::note_held(std::uint64_t entry, const step& task) {
  held_task added{entry, task.processor, 0, {}};
  std::size_t bytes = 0;
  double& held_seconds = sites_[task.processor.index()].held_seconds;
  double start = std::max(forecast_.queue_at(task.processor).free, now_) + held_seconds;
  for (const request& each : task.requests) {
    bytes += each.bytes;
    if (each.uses_cells() && find_held(*each.array, each.cells))
      start = std::max(start, std::ranges::max(holders_, {}, &holder::ready).ready);
  }
  const index_t work = work_of(task.forms, task.iterations, bytes);
  task_type& type =
      learned_.type_of(task.forms, task.source, task.name, std::max<index_t>(work, 1), bytes);
  added.seconds = type.at(task.processor).estimate * static_cast<double>(work) / type.work;
  type.count_planned(task.processor, added.seconds);
  for (const request& each : task.requests) {
    if (!each.uses_cells()) continue;
    added.arrays.push_back(each.array);
    held_uses_[each.array].push_back({entry, each.cells, each.place, each.writes(),
                                      each.writes() ? start + added.seconds : start});
  }
  held_seconds += added.seconds;
  held_.push_back(std::move(added));
}

void placement_estimator::forget_held_before(std::uint64_t entry) {
  if (held_.empty()) return;
  for (; !held_.empty() && held_.front().entry < entry; held_.pop_front()) {
    sites_[held_.front().processor.index()].held_seconds -= held_.front().seconds;
    for (const array_state* array : held_.front().arrays) {
      std::vector<held_use>& uses = held_uses_[array];
      uses.erase(uses.begin(), std::ranges::lower_bound(uses, entry, {}, &held_use::entry));
      if (uses.empty()) held_uses_.erase(array);
    }
  }
  if (!held_.empty()) return;
  for (site& each : sites_) each.held_seconds = 0;  // without what rounding has left
}

}  // namespace detail

exec_place earliest_finish::choose(const task_to_place& /*task*/,
                                   std::span<const placement_option> options) {
  if (options.empty()) throw usage_error("earliest_finish was given no option");
  return options[detail::best_option(options)].place;
}

}  // namespace placid
