// The calls that say where data should be, how long it is, and how much memory it may take.
#include <placid/error.hpp>

#include "base/text.hpp"
#include "submit/engine.hpp"

namespace placid::detail {

namespace {

cell_set no_cells_of(const array_shape& shape) {
  return {shape.bounds, shape.rank, shape.order};
}

}  // namespace

void array_handle::forget_writes() {
  written = no_cells_of(state->shape);
}

cell_set array_handle::writes_within(const array_shape& shape) {
  cell_set kept = no_cells_of(shape);
  kept.add_from(written, intersection(shape.bounds, state->shape.bounds));
  return kept;
}

std::shared_ptr<array_state> array_handle::reshape(const array_shape& shape, serial_number by) {
  written = writes_within(shape);
  const auto next = std::make_shared<array_state>(shape, state->name);
  lengths.resize(shape.bounds.hi[lengths.slowest()], next.get(), by);
  next->is_plain = state->is_plain;
  return std::exchange(state, next);
}

void engine::prefetch(const access_data& access) {
  if (is_indirect(access)) return submit_indirectly({kept_action::kind::prefetch, {access}});
  session locked(*this);
  begin_submission(locked);
  admitted_group group;
  group.parts.push_back(
      {.task = admission_.admit_prefetch(access), .kind = step::action::prefetch});
  submit_group(group);
  admission_.commit();
}

void engine::migrate(const access_data& all) {
  if (is_indirect(all)) return submit_indirectly({kept_action::kind::migrate, {all}});
  session locked(*this);
  begin_submission(locked);
  admitted_group group;
  group.parts.push_back({.task = admission_.admit_migration(all), .kind = step::action::migrate});
  submit_group(group);
  admission_.commit();
}

void engine::discard(const access_data& all) {
  if (script* into = recorder::of(*this)) return keep(*into, {kept_action::kind::discard, {all}});
  session locked(*this);
  begin_submission(locked);
  admission_.admit_change("discard", all.array.get());
  array_handle& array = *all.array;
  array.forget_writes();
  ++epoch_;
  in_order([state = array.state](planner& plans) { plans.discard(*state); });
}

void engine::resize(array_handle& array, index_t length) {
  require_not_recording("resize()", &array);
  session locked(*this);
  begin_submission(locked);
  admission_.admit_change("resize", &array);
  if (array.was_adopted) {
    throw usage_error(
        concat("cannot resize ", array.state->name.text(), ": its memory is the caller's"));
  }
  const array_shape shape = resized(*array.state, length);
  if (shape.bounds == array.state->shape.bounds) return;
  ++epoch_;
  const std::shared_ptr<array_state> from = array.reshape(shape, running_operation());
  in_order([this, handle = &array, from, to = array.state](planner& plans) {
    plans.resize(*from, *to);
    const task_graph& graph = plans.graph();
    if (arrays_.contains(handle))
      handle->lengths.take_effect(to.get(), graph.last_serial() + 1, graph.oldest_serial());
  });
}

void engine::use_plain_memory(array_handle& array) {
  const session locked(*this);
  if (array.last_admission != 0 && !array.state->is_plain) {
    throw usage_error(concat("cannot keep ", array.state->name.text(),
                             " in plain memory: it has already been used"));
  }
  array.state->is_plain = true;
}

void engine::set_budget(const data_place& place, std::size_t bytes) {
  session locked(*this);
  open_planner();
  ++epoch_;
  for (const auto& [where, extension] : admission_.set_budget(place, bytes)) {
    in_order([this, bytes, at = where, space = extension](planner& plans) {
      try {
        plans.set_budget(at, space.is_extension() ? &space : nullptr, bytes);
      } catch (const error&) {
        record_failure(plans, "eviction for the budget of " + at.name());
      }
    });
  }
  plan_window(locked, window_.end(), true);
  if (open_planner().reclaim_memory()) ticker_.wake();
}

void engine::trim() {
  session locked(*this);
  in_order([this](planner& plans) {
    plans.trim(false);
    if (plans.reclaim_memory()) ticker_.wake();
  });
  plan_window(locked, window_.end(), false);
  // With nothing queued, freeing managed memory holds up no work of ours.
  task_graph& graph = open_planner().graph();
  graph.reclaim();
  if (graph.backlog() == 0 && may_wait()) planner_->trim(true);
}

}  // namespace placid::detail
