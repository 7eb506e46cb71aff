// Chooses routes, and turns stale boxes into copy operations.
#include "residency/transfer_planner.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "base/arithmetic.hpp"
#include "coherence/row_holders.hpp"
#include "coherence/shortage.hpp"
#include "execute/transfer.hpp"

namespace placid::detail {

namespace {

/// A copy this small takes less time than a hop between streams.
constexpr std::size_t small_transfer_bytes = 64 * kib;

route route_between(const instance& from, const instance& to) {
  if (!from.place.is_device() && !to.place.is_device()) return route::host;
  if (from.kind == memory_kind::pageable) return route::staged_upload;
  return to.kind == memory_kind::pageable ? route::staged_download : route::device;
}

/// Whether a box may share a kernel with others. A large one that crosses a link goes alone, so
/// that a copy engine can take it. `from` is null for a fill.
bool may_join(const instance* from, const instance& to, std::size_t bytes) {
  if (to.owners) return false;
  if (from == nullptr) return true;
  const route way = route_between(*from, to);
  return !from->owners &&
         (way == route::host ||
          (way == route::device && bytes < (from->place == to.place ? 16 * mib : mib)));
}

/// Rows that are side by side need no list.
bool is_listed(const wanted_cells& target) {
  return target.rows.runs().size() > 1;
}

/// The simulator sees only the first row of a listed shape, so the operation tells it the others.
void note_listed_footprints(operation& op, const planned_transfer& made,
                            const wanted_cells& target) {
  const int d = made.array.slowest();
  append_footprints(op.footprints, target.copy->memory, target.cells, d, target.rows, true);
  if (made.source != nullptr)
    append_footprints(op.footprints, made.source->memory, target.cells, d, target.rows, false);
}

}  // namespace

std::vector<moved_bytes> traffic_since(const traffic_table& before, const traffic_table& now) {
  std::vector<moved_bytes> moved;
  for (std::size_t to = 0; to < now.size(); ++to) {
    for (std::size_t from = 0; from < now[to].size(); ++from) {
      const std::size_t earlier =
          to < before.size() && from < before[to].size() ? before[to][from] : 0;
      if (now[to][from] > earlier) moved.push_back({from, to, now[to][from] - earlier});
    }
  }
  return moved;
}

void transfer_planner::count_traffic(std::size_t from, std::size_t to, std::size_t bytes) {
  if (from == to) return;
  if (received_.size() <= to) received_.resize(to + 1);
  if (received_[to].size() <= from) received_[to].resize(from + 1);
  received_[to][from] += bytes;
}

transfer_planner::transfer_planner(const topology& machine, task_graph& graph, executor& runner,
                                   list_placer place_list)
    : machine_(machine),
      graph_(graph),
      devices_(runner.devices()),
      transfers_(runner.work().transfers()),
      failures_(runner.failures()),
      place_list_(std::move(place_list)) {}

std::vector<wanted_cells> transfer_planner::fetch(array_state& array,
                                                  std::span<const wanted_cells> wanted,
                                                  int priority, transfer_cause cause) {
  cause_ = cause;
  std::vector<wanted_cells> out_of_reach = sources_.find(array, wanted, cause.reason);
  if (out_of_reach.empty() && !sources_.stale().empty()) deliver_stale(array, priority);
  return out_of_reach;
}

void transfer_planner::carry_over(array_state& array, instance& from, instance& to, int priority) {
  cause_ = {transfer_reason::rearrangement};
  sources_.find_in(array, from, to);
  deliver_stale(array, priority);
}

/// A device moves even a composite's host pages, since an element can reach into the next page.
template <class Visitor>
void transfer_planner::for_each_side(const instance& copy, const region& cells, Visitor visit) {
  if (!copy.owners) return visit(side::of(copy), cells);
  copy.owners->for_each_home(cells, [&](place_id home, const region& part) {
    visit(side{copy, home.is_device() ? home : copy.place, home.index()}, part);
  });
}

void transfer_planner::note_arrival(operation& op, const planned_transfer& made,
                                    const wanted_cells& target) {
  array_state& array = made.array;
  // Cells that only move within a place are still where they were written.
  const bool stays = made.source != nullptr && !target.copy->is_ghost() &&
                     target.copy->is_at(made.source->place, nullptr) &&
                     made.source->space.is_invalid();
  const instance* beside = stays ? made.source : nullptr;
  const region changed = target.rows ? array.uncut(target.cells) : target.cells;
  array.cells().update(changed, [&](cell& each, const region& part) {
    const row_set rows = target.rows.within(rows_in(part, array.slowest()));
    if (target.rows && !rows) return;
    if (made.source != nullptr)
      each.note_read(graph_, made.source, {rows_in(part, array.slowest()), rows ? &rows : nullptr});
    if (rows || each.scattered) [[unlikely]] {
      if (machine_.simulation().checks_accesses())
        note_listed_footprints(op, made, {target.copy, part, rows});
      row_holders holders(array, each, part, rows);
      return holders.note_fetch(graph_, target.copy, rows ? rows : holders.all(), beside);
    }
    replica& own = each.in(target.copy);
    own.note_write(graph_);
    own.is_original = beside != nullptr && each.in(beside).is_original;
  });
}

void transfer_planner::commit(operation& op, const planned_transfer& made) {
  array_state& array = made.array;
  op.labels.push_back(array.name);
  // The caller may be using its memory, and each round ends with that as the only valid copy.
  op.has_run = graph_.mode() == planning::rehearsal && graph_.capture() != 0 && array.has_home();
  if (static_cast<std::size_t>(op.work) < small_kernel_bytes && !made.cause.is_for_long_work)
    op.set_pattern(scrambled(array.pattern() + made.to) + made.from);
  for (const wanted_cells& target : made.targets) note_arrival(op, made, target);
  for (const auto& [list, copy] : made.lists) {
    if (list != nullptr) list->cells().uniform()->note_read(graph_, copy);
  }
  if (observer_ != nullptr && !array.is_list) observer_->note_transfer(op, made);
  graph_.commit();
}

/// Plans the uploads of the lists that `user` needs for the targets' rows, and sets `lists_`.
void transfer_planner::place_lists(std::span<const wanted_cells> targets, place_id at,
                                   place_id user, int priority) {
  lists_.clear();
  if (std::ranges::none_of(targets, is_listed)) return;
  std::vector<list_in_use> placed;
  for (const wanted_cells& each : targets) {
    const auto [list, copy] =
        placed.emplace_back(is_listed(each) ? place_list_(each.rows, at, user) : list_in_use{});
    if (list == nullptr) continue;
    cell& all = *list->cells().uniform();
    if (failures_.any_spoiled()) all.drop_failed_copies(failures_);
    if (all.in(copy).valid) continue;
    instance& given = *list->adopted;
    copy_cells(*list, std::array{wanted_cells{copy, list->shape.bounds}}, side::of(*copy), given,
               side::of(given), priority);
  }
  lists_ = std::move(placed);
}

/// Each run is one element. `source` is null for a fill.
copy_shape transfer_planner::shape_of(const array_state& array,
                                      std::span<const wanted_cells> targets, std::size_t which,
                                      const instance* source) const {
  const auto& [copy, cells, rows] = targets[which];
  const layout& from = (source != nullptr ? source : copy)->memory;
  if (!is_listed(targets[which])) return shape_by_element(copy->memory, cells, from, cells.lo);
  copy_shape shape =
      shape_by_row(copy->memory, cells, from, cells.lo, array.slowest(), rows.size());
  shape.to_list = reinterpret_cast<const index_t*>(lists_[which].copy->memory.base);
  if (source != nullptr) shape.from_list = shape.to_list;
  return shape;
}

void transfer_planner::copy_cells(array_state& array, std::span<const wanted_cells> targets,
                                  const side& to, instance& source, const side& from,
                                  int priority) {
  // A staged transfer reads its lists on both sides.
  const place_id carrier = from.carrier_to(to);
  place_lists(targets, route_between(source, to.copy) == route::device ? carrier : place_id::host(),
              carrier, priority);
  shapes_.clear();
  bool has_holes = false;
  for (const auto& [copy, cells, rows] : targets) {
    shapes_.push_back(simplified(shape_of(array, targets, shapes_.size(), &source)));
    has_holes |= !copy->holds(cells) || !source.holds(cells);
  }
  operation& op = begin_transfer(to, from, shapes_, has_holes, priority);
  // Rows that pass from one window to the next wait for kernels, and would hold up the uploads.
  if (cause_.is_for_window && from.place == to.place) op.lanes = lane_class::compute;
  if (op.payload_as<transfer>().is_staged()) {
    try {
      transfers_.reserve_staging();
    } catch (const out_of_memory& problem) {
      throw allocation_failure(problem.what(), place_id::host().index(), mib);
    }
  }
  commit(op, {array, targets, &source, from.account, to.account, cause_, lists_});
  if (!array.is_list) count_traffic(from.account, to.account, shape_list(shapes_).bytes());
}

void transfer_planner::fill_cells(array_state& array, std::span<const wanted_cells> targets,
                                  const side& to, std::span<const std::byte> value, int priority) {
  devices_.open(to.place);
  place_lists(targets, to.place.processor(), to.place.processor(), priority);
  shapes_.clear();
  while (shapes_.size() < targets.size())
    shapes_.push_back(shape_of(array, targets, shapes_.size(), nullptr));
  operation& op = graph_.begin(operation_kind::fill, to.place.processor(), priority);
  write_payload(op, fill_work{}, shapes_, value);
  op.bytes = shape_list(shapes_).bytes();
  op.work = static_cast<index_t>(op.bytes);
  op.lanes = lane_class::compute;
  op.is_small = op.bytes < small_kernel_bytes;
  op.checked = machine_.simulation().checks_accesses() && !op.processor.is_device();
  if (op.checked) std::ranges::transform(shapes_, std::back_inserter(op.footprints), written_by);
  commit(op, {array, targets, nullptr, to.account, to.account, cause_, lists_});
}

/// Plans one operation, unless a composite is involved. Then there is only one target.
void transfer_planner::deliver(array_state& array, std::span<const wanted_cells> targets,
                               const stale_box& origin, int priority) {
  const wanted_cells& first = targets.front();
  const auto for_part = [&](const region& part, auto plan_one) {
    if (targets.size() > 1) return plan_one(targets);
    if (!first.rows) return plan_one(std::array{wanted_cells{first.copy, part}});
    if (const row_set rows = first.rows.within(rows_in(part, array.slowest())))
      plan_one(std::array{
          wanted_cells{first.copy, with_rows(part, array.slowest(), rows.hull()), rows}});
  };
  for_each_side(*first.copy, first.cells, [&](const side& to, const region& there) {
    if (origin.source == nullptr) {
      return for_part(there, [&](std::span<const wanted_cells> some) {
        fill_cells(array, some, to, *origin.filling, priority);
      });
    }
    for_each_side(*origin.source, there, [&](const side& from, const region& part) {
      for_part(part, [&](std::span<const wanted_cells> some) {
        copy_cells(array, some, to, *origin.source, from, priority);
      });
    });
  });
}

/// Boxes of one origin go in one operation, so that a halo costs one launch.
void transfer_planner::join_or_deliver(array_state& array, const wanted_cells& target,
                                       const stale_box& first, std::size_t most_joined,
                                       int priority) {
  if (joined_.size() == most_joined) {
    deliver(array, joined_, first, priority);
    joined_.clear();
  }
  // No copy engine could take a listed box, however large.
  may_join(first.source, *target.copy, is_listed(target) ? 0 : array.shape.bytes_of(target.cells))
      ? joined_.push_back(target)
      : deliver(array, {&target, 1}, first, priority);
}

void transfer_planner::deliver_stale(array_state& array, int priority) {
  const auto origin_of = [](const stale_box& box) {
    return std::tuple(box.writer, box.source != nullptr ? box.source->slot : 0, box.filling);
  };
  const auto key = [&](const stale_box& box) {
    return std::pair(origin_of(box), box.target.copy->slot);
  };
  std::vector<stale_box>& stale = sources_.stale();
  std::ranges::sort(stale, {}, key);
  const bool has_lists =
      std::ranges::any_of(stale, [](const stale_box& each) { return is_listed(each.target); });
  const std::size_t most_joined = has_lists ? max_listed_shapes : max_joined_shapes;
  joined_.clear();
  for (auto next = stale.begin(); next != stale.end();) {
    const stale_box& first = *next;
    const auto add = [&](const wanted_cells& target) {
      join_or_deliver(array, target, first, most_joined, priority);
    };
    group_.clear();
    for (; next != stale.end() && key(*next) == key(first); ++next)
      next->target.rows ? add(next->target) : group_.push_back(next->target.cells);
    coalesce(group_);
    for (const region& cells : group_) add({first.target.copy, cells});
    if (joined_.empty() || (next != stale.end() && origin_of(*next) == origin_of(first))) continue;
    deliver(array, joined_, first, priority);
    joined_.clear();
  }
  stale.clear();  // so that it keeps no set alive
}

void transfer_planner::move_managed(array_state& array, instance& copy, byte_range bytes,
                                    place_id device, place_id to,
                                    const std::vector<op_ref>& users) {
  std::byte* address = copy.memory.base + bytes.begin;
  operation& op = graph_.begin(operation_kind::transfer, device, 0);
  write_payload(op, transfer{copy.place, to, route::prefetch},
                copy_shape{address, address, bytes.size()});
  op.lanes = to == device ? lane_class::upload : lane_class::download;
  op.is_small = bytes.size() <= small_transfer_bytes;
  op.work = static_cast<index_t>(bytes.size());
  graph_.order_after(copy.last_move);
  for (const op_ref& user : users) graph_.order_after(user);
  copy.last_move = graph_.current();
  if (observer_ != nullptr) {
    const wanted_cells all{&copy, array.cells_in(copy)};
    observer_->note_transfer(
        op, {array, {&all, 1}, &copy, copy.tally(), copy.tally(), {transfer_reason::managed_move}});
  }
  graph_.commit();
}

operation& transfer_planner::begin_transfer(const side& to, const side& from, shape_list shapes,
                                            bool has_holes, int priority) {
  devices_.open(from.place);
  devices_.open(to.place);
  const transfer work{from.place, to.place, route_between(from.copy, to.copy), has_holes,
                      to.copy.owners || from.copy.owners};
  const std::size_t bytes = shapes.bytes();
  const place_id processor = work.way == route::device ? from.carrier_to(to) : place_id::host();
  operation& op = graph_.begin(operation_kind::transfer, processor, priority);
  write_payload(op, work, shapes);
  op.work = static_cast<index_t>(bytes);
  op.lanes = to.place == processor ? lane_class::upload : lane_class::download;
  // A halo keeps to the copy streams, or kernels behind it would wait for its neighbour.
  const bool is_between_devices =
      from.place != to.place && from.place.is_device() && to.place.is_device();
  op.is_small = bytes <= small_transfer_bytes && !is_between_devices;
  op.is_paced = graph_.is_paced() && bytes >= small_kernel_bytes;
  op.checked = machine_.simulation().checks_accesses() && work.way == route::host;
  for (const copy_shape& each : op.checked ? shapes : shape_list())
    op.footprints.insert(op.footprints.end(), {read_by(each), written_by(each)});
  return op;
}

}  // namespace placid::detail
