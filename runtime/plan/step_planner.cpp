// Writes a step's operation, and notes it as a reader or writer of its cells.
#include "plan/step_planner.hpp"

#include <algorithm>
#include <cstring>
#include <placid/detail/task_forms.hpp>

#include "coherence/row_holders.hpp"
#include "execute/transfer.hpp"
#include "plan/large_loops.hpp"
#include "plan/views.hpp"

namespace placid::detail {

namespace {

std::uint64_t pattern_of(const operation& op, const step& next) {
  auto pattern = reinterpret_cast<std::uintptr_t>(op.forms);
  for (const request& each : next.requests) {
    if (each.array != nullptr) pattern = scrambled(pattern) + each.array->pattern();
  }
  return pattern + next.processor.index();
}

void note_footprints(operation& op, const step& next) {
  op.checked = true;
  for (const request& each : next.requests) {
    if (each.copy == nullptr || each.is_token || each.role == request_role::view) continue;
    if (op.forms != nullptr && op.forms->is_message && each.place.is_device()) continue;
    // Which of the shared cells each part writes is not known, so their join stands for them.
    const bool writes = each.mode != access_mode::read && each.role != request_role::shared;
    each.for_each_part([&](const region& part) {
      each.named == nullptr ? op.footprints.push_back(footprint_of(each.copy->memory, part, writes))
                            : append_footprints(op.footprints, each.copy->memory, part,
                                                each.array->slowest(), each.rows(), writes);
    });
  }
}

[[gnu::noinline]] void note_rows_written(task_graph& graph, const request& written) {
  written.array->cells().update(
      written.array->uncut(written.cells), [&](cell& held, const region& part) {
        const row_set rows = written.rows().within(rows_in(part, written.array->slowest()));
        if (!rows) return;
        row_holders holders(*written.array, held, part, rows);
        if (written.role == request_role::sums) return holders.note_sums(graph, written.copy, rows);
        rows == holders.all() ? held.note_write(graph, written.copy, written.mode)
                              : holders.note_write(graph, written.copy, rows, written.mode);
      });
}

/// The shape of a step whose first request names rows, and whose last is for their list. It goes
/// from those rows to `packed`, or else it is for a fill of them.
copy_shape listed_shape(const step& next, const request* packed) {
  const request& rows = next.requests.front();
  const request& to = packed != nullptr ? *packed : rows;
  copy_shape shape = shape_by_row(to.copy->memory, to.cells, rows.copy->memory, rows.cells.lo,
                                  rows.array->slowest(), rows.rows().size());
  (packed != nullptr ? shape.from_list : shape.to_list) =
      reinterpret_cast<const index_t*>(next.requests.back().copy->memory.base);
  return shape;
}

/// The forms of a join, which does nothing on the host or on a device.
const task_forms& join_forms() {
  static const task_forms forms = [] {
    const auto nothing = [](auto... /*order*/) {};
    task_forms made = forms_of_task<either<decltype(nothing), decltype(nothing)>>(view_types<>{});
    made.replay = replay_form::own;
    made.checks = index_checking::never;
    return made;
  }();
  return forms;
}

}  // namespace

void step_planner::note_for_graph(operation& op, const step& next) {
  op.pattern = 0;
  op.has_run = graph_.mode() == planning::rehearsal;
  for (const request& each : next.requests) {
    if (!op.has_run && each.copy != nullptr && each.copy->captured_in == 0)
      each.copy->captured_in = graph_.capture();
  }
}

void step_planner::describe_as(operation& op, const step& next) {
  op.task_number = tasks_ + 1;
  if (!next.name.empty()) op.name = next.name;
  std::size_t bytes = 0;
  bool writes = false;
  for (const request& each : next.requests) {
    bytes += each.bytes;
    writes |= each.writes();
  }
  op.labels_are_written = writes;
  for (const request& each : next.requests) {
    if (each.writes() == writes && each.array != nullptr && !each.array->is_list &&
        (op.labels.empty() || &op.labels.back().text() != &each.array->name.text())) {
      op.labels.push_back(each.array->name);
      op.writes_adopted |= writes && each.array->adopted != nullptr;
    }
  }
  const replay_form form = op.forms != nullptr ? op.forms->replay : replay_form::launches;
  if (form == replay_form::own || (form == replay_form::launches && bytes < small_kernel_bytes))
    op.set_pattern(pattern_of(op, next));
  if (graph_.mode() != planning::as_usual) [[unlikely]]
    note_for_graph(op, next);
  if (op.kind == operation_kind::transfer) return;
  op.bytes = bytes;
  op.work = work_of(op.forms, next.iterations, bytes);
  op.is_small = bytes < small_kernel_bytes;
  op.lanes = next.priority > 0 ? lane_class::urgent : lane_class::compute;
  // Tasks whose data is resident overtake one that waits for its data. Once that has arrived, the
  // task goes first, since further uploads need the memory that it will free.
  if (!op.is_small && data_.store().index.has_pressure() &&
      (next.waits_for_memory || next.priority > 0) && !next.has_windows()) {
    op.is_paced = true;
    op.lanes = lane_class::urgent;
  }
  if (next.extended != nullptr && next.processor.is_device()) [[unlikely]] {
    op.borrowed_lane = executor_.devices().borrow(*next.extended);
    if (op.borrowed_lane != nullptr) op.lanes = lane_class::borrowed;
  }
  if (machine_.simulation().checks_accesses()) [[unlikely]]
    note_footprints(op, next);
}

void step_planner::order_after_conflicts(std::span<const request> requests) {
  // All reads come first: a task that names an array twice reads what was there before it.
  for (const request& each : requests) {
    if (!each.has_cells) continue;
    if (each.copy->kind == memory_kind::managed) [[unlikely]]
      graph_.order_after(each.copy->last_move);
    if (each.mode == access_mode::read_write && each.uses_cells())
      each.update_cells([&graph = graph_, &each](cell& held, const row_choice& rows) {
        held.note_update(graph, each.copy, rows);
      });
  }
  for (const request& each : requests) {
    if (each.mode == access_mode::read && each.uses_cells())
      each.update_cells([&graph = graph_, &each](cell& held, const row_choice& rows) {
        held.note_read(graph, each.copy, rows);
      });
  }
  for (const request& each : requests) {
    if (!each.writes() || !each.has_cells) continue;
    if (each.named != nullptr && each.uses_cells()) [[unlikely]] {
      note_rows_written(graph_, each);
    } else if (each.uses_cells()) {
      each.update_cells([&graph = graph_, &each](cell& held, const row_choice& rows) {
        held.note_write(graph, each.copy, each.mode, rows);
      });
    } else if (each.role == request_role::shared) {
      each.update_cells([&graph = graph_, &each](cell& held, const row_choice& /*rows*/) {
        held.note_shared_write(graph, each.copy, each.mode);
      });
    }
  }
}

void step_planner::commit(const step& next, std::span<const request> requests) {
  order_after_conflicts(requests);
  if (data_.has_scratch()) [[unlikely]]
    data_.note_scratch_user();
  if (observer_ != nullptr) [[unlikely]]
    observer_->note_task(*graph_.current().op, next, requests);
  graph_.commit();
}

void step_planner::commit_outside_use(std::span<const request> requests) {
  order_after_conflicts(requests);
  if (observer_ != nullptr) observer_->note_outside_use(requests);
  graph_.commit();
  tidy(requests);
}

void step_planner::tidy(std::span<const request> requests) {
  if (graph_.keeps_writers()) return;
  for (const request& each : requests) {
    if (each.has_cells) {
      each.array->cells().tidy([&](cell& held) { held.forget_finished(executor_.failures()); });
    }
  }
}

/// Begins a task's operation, and writes its views. The caller then makes the body, unless `made`
/// has one.
operation& step_planner::begin_task(const step& next, held_body* made) {
  const task_forms& forms = *next.forms;
  operation& op = graph_.begin(operation_kind::task, next.processor, next.priority);
  if (made != nullptr) [[unlikely]] {
    op.large_payload = std::move(made->memory);
    op.payload = made->payload;
    op.body = std::exchange(made->body, nullptr);
  } else {
    const payload_shape shape = payload_of(next);
    op.reserve_payload(shape.bytes, shape.alignment);
    op.body = op.payload + shape.body_offset;
  }
  op.forms = &forms;
  op.iterations = next.iterations;
  checker_.has_work_for(forms) ? checker_.write_views(op, next) : write_views(op.payload, next);
  describe_as(op, next);
  return op;
}

void step_planner::plan_body(step& next) {
  const bool is_made = next.held.body != nullptr;
  operation& op = begin_task(next, is_made ? &next.held : nullptr);
  if (!is_made) next.make_body(op.body);
  // The operation of a loop that reduces counts shares, and not iterations.
  if (next.origin == step::body_origin::copied_for_part && next.iterations > 0) {
    op.work = work_of(next.forms, volume(next.part.range), op.bytes);
    const bool is_plain = !op.has_run && !op.checked && !op.has_checks && !op.has_poison;
    if (is_plain && is_loop_on_large_array(next, executor_.work().tiler()))
      op.as_large_loop = describe_large_loop(next, op.serial);
  }
  commit(next, next.requests);
}

void step_planner::plan_fill(const step& next) {
  const request& to = next.requests.front();
  if (to.is_empty) return;

  operation& op = graph_.begin(operation_kind::fill, next.processor, next.priority);
  write_payload(op, fill_work{},
                to.named != nullptr
                    ? listed_shape(next, nullptr)
                    : shape_by_element(to.copy->memory, to.cells, to.copy->memory, to.cells.lo),
                next.element());
  describe_as(op, next);
  commit(next, next.requests);
}

void step_planner::note_fill(const step& next) {
  const request& to = next.requests.front();
  if (to.is_empty) return;
  const fill_value value = to.array->fillings.share(next.element());
  to.update_cells([&](cell& held, const row_choice& /*rows*/) {
    held.invalidate();
    held.filling = value;
  });
  if (observer_ != nullptr) observer_->note_filling(next);
}

void step_planner::plan_copy(const step& next) {
  const std::span<const request> requests = next.requests;
  const request& from = requests[0];
  const request& to = requests[1];
  if (to.is_empty) return;
  transfer_planner& transfers = data_.store().transfers;
  if (requests.size() == 2) {
    describe_as(transfers.begin_transfer(*to.copy, to.cells, *from.copy, from.cells.lo, 0), next);
    commit(next, requests);
  } else {
    const request& between = requests[2];
    transfers.begin_transfer(*between.copy, between.cells, *from.copy, from.cells.lo, 0)
        .labels.push_back(from.array->name);
    const op_ref first_half = graph_.current();
    commit(next, requests.first(1));
    describe_as(transfers.begin_transfer(*to.copy, to.cells, *between.copy, between.cells.lo, 0),
                next);
    graph_.use_result_of(first_half);
    commit(next, requests.subspan(1));
  }
}

void step_planner::plan_gather(const step& next) {
  const instance& from = *next.requests[0].copy;
  const request& packed = next.requests[1];
  transfer_planner& transfers = data_.store().transfers;
  operation& op = transfers.begin_transfer(*packed.copy, from,
                                           simplified(listed_shape(next, &packed)), next.priority);
  transfers.count_traffic(from.tally(), packed.copy->tally(), packed.bytes);
  describe_as(op, next);
  if (machine_.simulation().checks_accesses()) note_footprints(op, next);
  commit(next, next.requests);
}

void step_planner::plan_failure(const step& failed, const std::exception_ptr& cause, bool is_task) {
  // This operation is never committed. It only gives the failure a number and a description.
  operation& op = graph_.begin(operation_kind::task, failed.processor, failed.priority);
  step unbound = failed;
  for (request& each : unbound.requests) each.copy = nullptr;
  describe_as(op, unbound);
  if (!is_task) op.task_number = 0;  // or the next task would seem to have been reported
  executor_.failures().record(op, cause);
  for (const request& each : failed.requests) {
    if (!each.uses_cells() || !each.writes()) continue;
    each.update_cells([&](cell& held, const row_choice& /*rows*/) {
      held.invalidate();
      held.lost_by = op.serial;
    });
  }
}

void step_planner::plan_drop(const request& all) {
  if (!all.is_empty)
    all.update_cells([](cell& held, const row_choice& /*rows*/) { held.invalidate(); });
}

/// Adopted memory stays, with whatever is in it.
void step_planner::plan_discard(array_state& array) {
  if (array.adopted == nullptr) return data_.store().release_all(array);
  const step overwrite{.requests = {use_of_adopted(array, access_mode::overwrite)}};
  graph_.begin_signal({});
  commit_outside_use(overwrite.requests);
  data_.keep_only(overwrite);
}

void step_planner::plan(step& next) {
  const scope_exit done([this] {
    if (data_.has_scratch()) [[unlikely]]
      data_.release_scratch();
  });
  switch (next.kind) {
    case step::action::run:
      return plan_body(next);
    case step::action::fill:
      return plan_fill(next);
    case step::action::note_fill:
      return note_fill(next);
    case step::action::drop:
      return plan_drop(next.requests.front());
    case step::action::copy:
      return plan_copy(next);
    case step::action::gather:
      return plan_gather(next);
    case step::action::migrate:
      return data_.keep_only(next);
    case step::action::discard:
      return plan_discard(*next.requests.front().array);
    case step::action::prefetch:
    case step::action::join:
      return;
  }
}

void step_planner::plan_join(step& join, std::span<const op_ref> parts) {
  for (request& each : join.requests) each.role = request_role::cells;
  join.forms = &join_forms();
  begin_task(join).is_small = true;
  for (const op_ref& part : parts) graph_.use_result_of(part);
  commit(join, join.requests);
}

void step_planner::drop_body(step& unplanned) {
  if (unplanned.held.body == nullptr) return;
  begin_task({.iterations = 0, .forms = unplanned.forms}, &unplanned.held);
  graph_.commit();
}

void step_planner::plan_letting_go(std::shared_ptr<void> keeper) {
  static constexpr task_forms forms = storage_forms<std::shared_ptr<void>>();
  forms.move(begin_task({.iterations = 0, .forms = &forms}).body, &keeper);
  graph_.order_after_everything();
  graph_.commit();
}

}  // namespace placid::detail
