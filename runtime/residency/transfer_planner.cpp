// Chooses sources and routes, and turns stale boxes into copy operations.
#include "residency/transfer_planner.hpp"

#include <algorithm>
#include <tuple>

#include "base/arithmetic.hpp"
#include "coherence/shortage.hpp"
#include "execute/transfer.hpp"

namespace placid::detail {

namespace {

/// A copy this small takes less time than a hop between streams.
constexpr std::size_t small_transfer_bytes = 64 * kib;
constexpr int staging = 1'000'000;  // slower than any link
constexpr int unreachable = 2 * staging;

route route_between(const instance& from, const instance& to) {
  if (!from.place.is_device() && !to.place.is_device()) return route::host;
  if (from.kind == memory_kind::pageable) return route::staged_upload;
  return to.kind == memory_kind::pageable ? route::staged_download : route::device;
}

std::span<const place_id> places_of(const instance& copy) {
  return copy.owners ? std::span(copy.owners->members()) : std::span(&copy.place, 1);
}

}  // namespace

traffic_table traffic_since(const traffic_table& before, traffic_table now) {
  for (std::size_t to = 0; to < before.size(); ++to) {
    for (std::size_t from = 0; from < before[to].size(); ++from) now[to][from] -= before[to][from];
  }
  return now;
}

void transfer_planner::count_traffic(const traffic_table& once, std::size_t times) {
  for (std::size_t to = 0; to < once.size(); ++to) {
    for (std::size_t from = 0; from < once[to].size(); ++from)
      received_[to][from] += once[to][from] * times;
  }
}

transfer_planner::transfer_planner(const topology& machine, task_graph& graph, executor& runner)
    : machine_(machine),
      graph_(graph),
      devices_(runner.devices()),
      transfers_(runner.work().transfers()),
      failures_(runner.failures()) {}

int transfer_planner::distance(const instance& from, const instance& to) const {
  int slowest = 0;
  for (const place_id source : places_of(from)) {
    for (const place_id target : places_of(to)) {
      // One of the two devices must be able to address both sides.
      const bool both_closed = from.is_foreign() && to.is_foreign() && source.is_device() &&
                               target.is_device() &&
                               machine_.location_of(source) != machine_.location_of(target);
      if (both_closed || !machine_.linked(source, target)) return unreachable;
      slowest = std::max(slowest, machine_.link_rank(source, target));
    }
  }
  return from.kind == memory_kind::pageable && to.place.is_device() ? staging : slowest;
}

bool transfer_planner::can_copy(const instance& from, const instance& to) const {
  return distance(from, to) != unreachable;
}

void transfer_planner::note_stale(const replica& source, const region& cells) {
  const bool sound = source.writer.is_finished() && !failures_.find(source.writer.serial);
  stale_.push_back({source.copy, sound ? 0 : source.writer.serial, cells});
}

std::vector<region> transfer_planner::fetch(array_state& array, instance& copy, const region& cells,
                                            int priority, transfer_cause cause) {
  std::vector<region> out_of_reach;
  cause_ = cause;
  stale_.clear();
  array.cells.inspect(cells, [&](cell& each, const region& part) {
    if (failures_.any_spoiled()) each.drop_failed_copies(failures_);
    if (each.in(&copy).valid) return;
    const replica* nearest = nullptr;
    int least = unreachable + 1;
    for (const replica& source : each.replicas) {
      if (!source.valid || source.copy->is_ghost()) continue;
      if (const int found = distance(*source.copy, copy); found < least) {
        nearest = &source;
        least = found;
      }
    }
    if (least == unreachable) {
      out_of_reach.push_back(part);
    } else if (nearest != nullptr) {
      note_stale(*nearest, part);
    }
  });
  if (!out_of_reach.empty()) {
    coalesce(out_of_reach);
  } else if (!stale_.empty()) {
    copy_stale(array, copy, priority);
  }
  return out_of_reach;
}

void transfer_planner::carry_over(array_state& array, instance& from, instance& to, int priority) {
  cause_ = {transfer_reason::rearrangement};
  stale_.clear();
  array.cells.inspect(array.cells_in(from), [&](cell& each, const region& part) {
    if (each.in(&from).valid && !each.in(&to).valid) note_stale(each.in(&from), part);
  });
  copy_stale(array, to, priority);
}

/// A device moves even a composite's host pages, since an element can reach into the next page.
template <class Visitor>
void transfer_planner::for_each_side(const instance& copy, const region& cells, Visitor visit) {
  if (!copy.owners) return visit(side{copy, copy.place, copy.tally()}, cells);
  copy.owners->for_each_home(cells, [&](place_id home, const region& part) {
    visit(side{copy, home.is_device() ? home : copy.place, home.index()}, part);
  });
}

void transfer_planner::copy_cells(array_state& array, const side& to, const region& cells,
                                  const side& from, int priority) {
  operation& op = begin_transfer(to, cells, from, cells.lo, priority);
  op.labels.push_back(array.name);
  // The caller may be using its memory, and each round ends with that as the only valid copy.
  op.has_run = graph_.mode() == planning::rehearsal && array.has_home();
  if (array.shape.bytes_of(cells) < small_kernel_bytes)
    op.set_pattern(scrambled(array.pattern() + to.account) + from.account);
  if (const auto& work = op.payload_as<transfer>(); work.is_staged()) {
    try {
      transfers_.reserve_staging(work.way == route::staged_upload ? to.place : from.place);
    } catch (const out_of_memory& problem) {
      throw allocation_failure(problem.what(), place_id::host().index(), mib);
    }
  }
  array.cells.update(cells, [&](cell& each) {
    each.in(&from.copy).note_read(graph_);
    each.in(&to.copy).note_write(graph_);
  });
  if (observer_ != nullptr)
    observer_->note_transfer(op, {array, cells, from.account, to.account, cause_});
  graph_.commit();
  if (from.account == to.account) return;
  received_.resize(std::max(received_.size(), to.account + 1));
  std::vector<std::size_t>& tally = received_[to.account];
  tally.resize(std::max(tally.size(), from.account + 1));
  tally[from.account] += array.shape.bytes_of(cells);
}

void transfer_planner::copy_stale(array_state& array, instance& to, int priority) {
  const auto key = [](const stale_box& box) { return std::tuple(box.writer, box.source->slot); };
  std::ranges::sort(stale_, {}, key);
  for (auto next = stale_.begin(); next != stale_.end();) {
    instance& from = *next->source;
    group_.clear();
    for (const auto first = next; next != stale_.end() && key(*next) == key(*first); ++next) {
      group_.push_back(next->cells);
    }
    coalesce(group_);
    for (const region& cells : group_) {
      for_each_side(to, cells, [&](const side& target, const region& there) {
        for_each_side(from, there, [&](const side& source, const region& part) {
          copy_cells(array, target, part, source, priority);
        });
      });
    }
  }
}

void transfer_planner::move_managed(array_state& array, instance& copy, byte_range bytes,
                                    place_id device, place_id to,
                                    const std::vector<op_ref>& users) {
  std::byte* address = copy.memory.base + bytes.begin;
  operation& op = graph_.begin(operation_kind::transfer, device, 0);
  op.reserve_payload(sizeof(transfer), alignof(transfer));
  new (op.payload)
      transfer{{address, address, bytes.size()}, copy.place, to, route::prefetch, false, false};
  op.lanes = to == device ? lane_class::upload : lane_class::download;
  op.is_small = bytes.size() <= small_transfer_bytes;
  op.work = static_cast<index_t>(bytes.size());
  graph_.order_after(copy.last_move);
  for (const op_ref& user : users) graph_.order_after(user);
  copy.last_move = graph_.current();
  if (observer_ != nullptr)
    observer_->note_transfer(
        op,
        {array, array.cells_in(copy), copy.tally(), copy.tally(), {transfer_reason::managed_move}});
  graph_.commit();
}

operation& transfer_planner::begin_transfer(const side& to, const region& cells, const side& from,
                                            const indices& corner, int priority) {
  devices_.open(from.place);
  devices_.open(to.place);
  const transfer work{
      simplified(shape_by_element(to.copy.memory, cells, from.copy.memory, corner)),
      from.place,
      to.place,
      route_between(from.copy, to.copy),
      !to.copy.holds(cells) || !from.copy.holds(moved(moved(cells, cells.lo, -1), corner)),
      to.copy.owners || from.copy.owners};
  // The receiving device pulls, unless it cannot reach the source.
  const bool pushes = from.place.is_device() && (!to.place.is_device() || from.copy.is_foreign());
  const place_id carrier = pushes ? from.place : to.place;
  const place_id processor = work.way == route::device ? carrier : place_id::host();
  operation& op = graph_.begin(operation_kind::transfer, processor, priority);
  op.reserve_payload(sizeof work, alignof(transfer));
  new (op.payload) transfer(work);
  op.work = static_cast<index_t>(work.shape.bytes());
  op.lanes = to.place == processor ? lane_class::upload : lane_class::download;
  // A halo keeps to the copy streams, or kernels behind it would wait for its neighbour.
  const bool is_between_devices =
      from.place != to.place && from.place.is_device() && to.place.is_device();
  op.is_small = work.shape.bytes() <= small_transfer_bytes && !is_between_devices;
  op.is_paced = graph_.is_paced() && work.shape.bytes() >= small_kernel_bytes;
  op.checked = machine_.simulation().checks_accesses() && work.way == route::host;
  if (op.checked) op.footprints = {read_by(work.shape), written_by(work.shape)};
  return op;
}

}  // namespace placid::detail
