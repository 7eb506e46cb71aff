// Prepares a task's data, then records the task as its reader or writer.
#include "plan/planner.hpp"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.hpp"
#include "base/scope_exit.hpp"
#include "execute/transfer.hpp"
#include "plan/views.hpp"

namespace placid::detail {

namespace {

std::uint64_t pattern_of(const operation& op, const admitted_task& task) {
  auto pattern = reinterpret_cast<std::uintptr_t>(op.forms);
  for (const request& each : task.requests) {
    if (each.array != nullptr) pattern = scrambled(pattern) + each.array->pattern();
  }
  return pattern + task.processor.index();
}

void note_footprints(operation& op, const admitted_task& task) {
  op.checked = true;
  for (const request& each : task.requests) {
    if (each.copy == nullptr || each.is_token() || each.role == request_role::view) continue;
    if (op.forms != nullptr && op.forms->only_lends && each.place.is_device()) continue;
    // Which of the shared cells each part writes is not known, so their join stands for them.
    const bool writes = each.mode != access_mode::read && each.role != request_role::shared;
    op.footprints.push_back(footprint_of(each.copy->memory, each.cells, writes));
  }
}

}  // namespace

planner::planner(const topology& machine, executor& runner,
                 std::span<const place_allocator> allocators, bool is_checked)
    : machine_(machine),
      executor_(runner),
      graph_(runner),
      checker_(machine, graph_, runner.failures(), is_checked),
      mover_(machine, graph_, runner),
      binder_(machine, graph_, runner.devices(), mover_, residency_) {
  for (const place_allocator& each : allocators) binder_.memories()[to_index(each.place)].use(each);
}

instance& planner::bind(const request& wanted, int priority) {
  // The host has pageable memory to fall back on, so only a device's use of it need be exact.
  const bool is_tight = !effort_->exact.empty() &&
                        (wanted.place != place_id::host() || wanted.user.is_device()) &&
                        (is_exact(binder_.open(wanted).account()) ||
                         (wanted.place == place_id::managed() && is_exact(wanted.user.index())));
  instance* copy = binder_.find(wanted, is_tight);
  if (copy == nullptr) {
    // Throwing a shortage costs more than the eviction, so the usual case does without.
    if (effort_->may_evict && wanted.owners == nullptr && !wanted.array->has_grown) {
      place_memory& memory = binder_.open(wanted);
      if (residency_.is_pressed(memory.account()) && !binder_.has_pages(*wanted.array, memory))
        evict_for(memory, round_up(wanted.bytes_of_room(), block_alignment));
    }
    copy = &binder_.make_room(wanted, is_tight, priority);
  }
  residency_.touch(*copy, wanted.room, wanted.writes());
  return *copy;
}

void planner::bind_requests(admitted_task& task) {
  executor_.devices().open(task.processor);
  const std::uint64_t changes = binder_.changes();
  task_bytes_ = 0;
  for (const request& each : task.requests) task_bytes_ += each.bytes;
  for (request& each : task.requests) {
    if (each.is_empty) continue;
    if (each.array == nullptr) {
      lease_scratch(task);
    } else if (each.is_token()) {
      each.copy = each.array->copies.front().get();
    } else {
      each.copy = &bind(each, task.priority);
      if (each.copy->kind == memory_kind::managed) bring_managed(each);
      if (each.wraps != wrap_counts{})
        each.copy = &binder::ghost_of(*each.array, *each.copy, each.wraps);
    }
  }
  task.waits_for_memory |= binder_.changes() != changes;
}

void planner::fetch_requests(admitted_task& task, std::uint64_t removals) {
  graph_.set_paced(residency_.has_pressure());
  const serial_number before = graph_.last_serial();
  for (const request& each : task.requests) {
    if (binder_.removals() != removals || !each.uses_cells() ||
        !(each.fetches() || graph_.mode() == planning::rehearsal))
      continue;
    fetch(*each.array, *each.copy, each.cells, task.priority,
          {each.mode == access_mode::write ? copy_reason::kept : task.fetches_for,
           each.margin != reach::none ? &task.piece : nullptr, each.bytes});
  }
  task.waits_for_memory |= graph_.last_serial() != before;
}

void planner::fetch(array_state& array, instance& copy, const region& cells, int priority,
                    copy_cause cause) {
  const std::vector<region> out_of_reach = mover_.fetch(array, copy, cells, priority, cause);
  if (out_of_reach.empty()) return;
  // The host's copy stays valid, so other devices without a link need no second download.
  for (const region& part : out_of_reach) {
    fetch(array, binder_.bind_at_host(array, part, priority), part, priority, cause);
  }
  fetch(array, copy, cells, priority, cause);
}

/// The steady state of most programs: every array is undivided, and has one copy of all of it
/// where it is wanted, which is valid if its values are needed.
bool planner::bind_resident(admitted_task& task) {
  if (executor_.failures().any_spoiled() || residency_.has_pressure() ||
      graph_.mode() == planning::rehearsal)
    return false;
  residency_.begin();
  for (request& each : task.requests) {
    const cell* all =
        each.has_cells() && each.space == nullptr ? each.array->cells.uniform() : nullptr;
    if (all == nullptr) return false;
    const replica* found = nullptr;
    for (const replica& held : all->replicas) {
      if (held.copy->place == each.place && std::exchange(found, &held) != nullptr) return false;
    }
    if (found == nullptr || (each.fetches() && !found->valid)) return false;
    instance& copy = *found->copy;
    if (copy.pages || !copy.space.is_invalid() || copy.kind == memory_kind::managed ||
        !binder_.can_use(copy, each.user))
      return false;
    copy.last_use = residency_.tick();
    each.copy = &copy;
  }
  return true;
}

void planner::prepare(admitted_task& task) {
  executor_.devices().open(task.processor);
  task.waits_for_memory = false;
  if (!bind_resident(task)) bind_and_fetch([&](auto action) { action(task); });
}

/// It keeps what an earlier call for this task leased.
void planner::lease_scratch(admitted_task& task) {
  scratch_.reserve(task.requests.size());  // requests point into it
  std::size_t next = 0;
  for (request& each : task.requests) {
    if (each.array != nullptr || each.is_empty || next++ < scratch_.size()) continue;
    const layout cells = dense_layout_of(each.cells, {0, 1, 2, 3}, each.bytes / volume(each.cells));
    scratch_.push_back({binder_.allocate(each, binder_.open(each), cells), each.bytes});
    each.copy = &scratch_.back().copy;
  }
}

void planner::release_scratch() {
  for (auto& [copy, bytes] : scratch_) {
    binder_.memories()[copy.account].release(
        {std::move(copy.pooled), std::move(copy.earlier_users)}, bytes);
  }
  scratch_.clear();
}

void planner::note_for_graph(operation& op, const admitted_task& task) {
  op.pattern = 0;
  op.has_run = graph_.mode() == planning::rehearsal;
  for (const request& each : task.requests) {
    if (!op.has_run && each.copy != nullptr && each.copy->captured_in == 0)
      each.copy->captured_in = graph_.capture();
  }
}

void planner::describe_as(operation& op, const admitted_task& task) {
  op.task_number = tasks_ + 1;
  if (!task.name.empty()) op.name = task.name;
  op.labels_are_written = std::ranges::any_of(task.requests, &request::writes);
  std::size_t bytes = 0;
  for (const request& each : task.requests) {
    bytes += each.bytes;
    if (each.array != nullptr && each.writes() == op.labels_are_written &&
        (op.labels.empty() || &op.labels.back().text() != &each.array->name.text())) {
      op.labels.push_back(each.array->name);
      op.writes_adopted |= op.labels_are_written && each.array->adopted != nullptr;
    }
  }
  const replay_form form = op.forms != nullptr ? op.forms->replay : replay_form::launches;
  if (form == replay_form::own || (form == replay_form::launches && bytes < small_kernel_bytes))
    op.set_pattern(pattern_of(op, task));
  if (graph_.mode() != planning::as_usual) [[unlikely]]
    note_for_graph(op, task);
  if (op.kind == operation_kind::transfer) return;
  op.bytes = bytes;
  op.work = work_of(op.forms, task.iterations, bytes);
  op.is_small = bytes < small_kernel_bytes;
  op.lanes = task.priority > 0 ? lane_class::urgent : lane_class::compute;
  // Tasks whose data is resident overtake one that waits for its own. When that has come, it goes
  // first, since the link is waiting for its memory.
  if (!op.is_small && residency_.has_pressure() && (task.waits_for_memory || task.priority > 0)) {
    op.is_paced = true;
    op.lanes = lane_class::urgent;
  }
  if (task.extended != nullptr && task.processor.is_device()) {
    op.borrowed_lane = executor_.devices().borrow(*task.extended);
    if (op.borrowed_lane != nullptr) op.lanes = lane_class::borrowed;
  }
  if (machine_.simulated()) note_footprints(op, task);
}

/// Flattened, since its calls for each access would slow a small task by 4%.
[[gnu::flatten]] void planner::order_after_conflicts(std::span<const request> requests) {
  // All reads come first: a task that names an array twice reads what was there before it.
  for (const request& each : requests) {
    if (!each.has_cells()) continue;
    if (each.copy->kind == memory_kind::managed) graph_.order_after(each.copy->last_move);
    if (!each.uses_cells() || !each.reads()) continue;
    each.update_cells([&](cell& held) { held.note_read(graph_, each.copy); });
  }
  for (const request& each : requests) {
    if (!each.has_cells() || !each.writes()) continue;
    if (each.uses_cells()) {
      each.update_cells([&](cell& held) { held.note_write(graph_, each.copy, each.mode); });
    } else if (each.role == request_role::shared) {
      each.update_cells([&](cell& held) { held.note_shared_write(graph_, each.copy, each.mode); });
    }
  }
}

void planner::commit(const admitted_task& task, std::span<const request> requests) {
  order_after_conflicts(requests);
  for (scratch_space& each : scratch_) {
    for (const op_ref& user : each.copy.earlier_users) graph_.order_after(user);
    each.copy.earlier_users.assign(1, graph_.current());
  }
  if (observer_ != nullptr) observer_->note_task(*graph_.current().op, task, requests);
  graph_.commit();
}

void planner::tidy(std::span<const request> requests) {
  for (const request& each : requests) {
    if (each.has_cells() && each.array->cells.wants_merging()) {
      each.array->cells.merge([&](cell& held) { held.forget_finished(executor_.failures()); });
    }
  }
}

operation& planner::begin_task(const admitted_task& task, const task_forms& forms,
                               std::span<const argument> arguments, early_body* made) {
  operation& op = graph_.begin(operation_kind::task, task.processor, task.priority);
  if (made != nullptr) {
    op.large_payload = std::move(made->memory);
    op.payload = made->payload;
    op.body = std::exchange(made->body, nullptr);
  } else {
    const payload_shape shape = payload_of(task.requests, arguments, forms);
    op.reserve_payload(shape.bytes, shape.alignment);
    op.body = op.payload + shape.body_offset;
  }
  op.forms = &forms;
  op.iterations = task.iterations;
  checker_.has_work_for(forms) ? checker_.write_views(op, task, arguments)
                               : write_views(op.payload, task.requests, arguments);
  describe_as(op, task);
  return op;
}

void planner::plan_task(const admitted_task& task, const task_call& call) {
  const scope_exit done([this] { release_scratch(); });
  call.forms->move(begin_task(task, *call.forms, call.arguments).body, call.body);
  commit(task, task.requests);
  tidy(task.requests);
  ++tasks_;
}

void planner::plan_built_in(const admitted_task& task, step::action kind, const void* source) {
  const scope_exit done([this] { release_scratch(); });
  kind == step::action::fill ? plan_fill(task, source) : plan_copy(task);
  tidy(task.requests);
  ++tasks_;
}

void planner::plan_fill(const admitted_task& task, const void* element) {
  const request& to = task.requests.front();
  if (to.is_empty) return;
  const std::span value(static_cast<const std::byte*>(element), to.array->shape.element_bytes);
  operation& op = graph_.begin(operation_kind::fill, task.processor, task.priority);
  op.reserve_payload(sizeof(fill_work) + value.size(), alignof(fill_work));
  new (op.payload)
      fill_work{shape_by_element(to.copy->memory, to.cells, to.copy->memory, to.cells.lo)};
  std::memcpy(op.payload + sizeof(fill_work), value.data(), value.size());
  describe_as(op, task);
  commit(task, task.requests);
}

void planner::plan_copy(const admitted_task& task) {
  const std::span<const request> requests = task.requests;
  const request& from = requests[0];
  const request& to = requests[1];
  if (to.is_empty) return;
  if (requests.size() == 2) {
    describe_as(mover_.begin_copy(*to.copy, to.cells, *from.copy, from.cells.lo, 0), task);
    commit(task, requests);
  } else {
    const request& between = requests[2];
    mover_.begin_copy(*between.copy, between.cells, *from.copy, from.cells.lo, 0)
        .labels.push_back(from.array->name);
    const op_ref first_half = graph_.current();
    commit(task, requests.first(1));
    describe_as(mover_.begin_copy(*to.copy, to.cells, *between.copy, between.cells.lo, 0), task);
    graph_.use_result_of(first_half);
    commit(task, requests.subspan(1));
  }
}

void planner::spoil(const admitted_task& task, const std::exception_ptr& cause) {
  // An operation that is never committed lends the failure its number and description.
  operation& op = graph_.begin(operation_kind::task, task.processor, task.priority);
  admitted_task unbound = task;
  for (request& each : unbound.requests) each.copy = nullptr;
  describe_as(op, unbound);
  executor_.failures().record(op, cause);
  for (const request& each : task.requests) {
    if (!each.uses_cells() || !each.writes()) continue;
    each.update_cells([&](cell& held) {
      for (replica& copy : held.replicas) copy.valid = false;
      held.lost_by = op.serial;
    });
  }
}

void planner::plan_failure(const admitted_task& task, const std::exception_ptr& cause) {
  spoil(task, cause);
  ++tasks_;
}

void planner::release_copies(array_state& array) {
  // A ghost goes with its copy.
  for (std::size_t next = array.copies.size(); next > 0;
       next = std::min(next - 1, array.copies.size())) {
    if (instance& copy = *array.copies[next - 1]; !copy.is_ghost()) binder_.release(array, copy);
  }
  array.cells.clear();
}

void planner::discard(array_state& array) {
  if (array.adopted == nullptr) return release_copies(array);
  admitted_task overwrite;
  overwrite.requests
      .emplace_back(array, access_mode::overwrite, array.adopted->place, place_id::host())
      .copy = array.adopted;
  plan_signal(overwrite, nullptr);
  keep_only(overwrite);
}

void planner::release_kept_memory() {
  for (place_memory& each : binder_.memories()) each.release_kept();
}

std::vector<place_counters> planner::counters() const {
  std::vector<place_counters> places;
  for (const place_memory& each : binder_.memories()) {
    const std::size_t account = each.account();
    places.push_back({.in_use = each.occupied().in_use,
                      .peak = each.occupied().peak,
                      .held = each.held(),
                      .pinned = each.kind() == memory_kind::pinned ? each.in_use() : 0,
                      .evictions = account < evictions_.size() ? evictions_[account] : 0,
                      .received = mover_.received(account),
                      .extension = each.extension()});
  }
  places[place_id::host().index()].held += places[binder_.pageable_account()].held;
  return places;
}

}  // namespace placid::detail
