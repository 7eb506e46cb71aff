// Gives a task's views their records, and finds the cells whose values are undefined.
#include "plan/body_checker.hpp"

#include <algorithm>
#include <cstdio>
#include <unordered_set>

#include "execute/bodies/index_checks.hpp"
#include "execute/bodies/poison.hpp"
#include "plan/views.hpp"

namespace placid::detail {

namespace {

void add_list(index_record& record, const step& task, const request& shown, bool on_device) {
  const named_cells& named = *shown.named;
  record.listed_dimension = shown.array->slowest();
  record.listed_count = named.rows.size();
  record.listed =
      on_device
          ? reinterpret_cast<const index_t*>(
                std::ranges::find(task.requests, named.list, &request::array)->copy->memory.base)
          : named.rows.offsets()->data();
}

/// Whether the step has a view through which it may write this array.
bool may_write(const step& task, const array_state* array) {
  return std::ranges::any_of(task.requests, [array](const request& each) {
    return each.array == array && each.has_view() && each.mode != access_mode::read &&
           !each.accumulates;
  });
}

}  // namespace

body_checker::body_checker(const topology& machine, task_graph& graph, const failure_log& failures,
                           bool is_asked_for)
    : machine_(machine),
      graph_(graph),
      failures_(failures),
      is_asked_for_(is_asked_for),
      checks_all_(machine.simulation().checks_indices(is_asked_for) &&
                  !machine.simulation().skips_bodies()) {}

bool body_checker::checks_indices_of(const operation& op, const step& task) {
  const task_forms& forms = *op.forms;
  if (forms.checks == index_checking::never || task.is_combining ||
      machine_.simulation().skips_bodies() || graph_.capture() != 0)
    return false;
  if (!op.processor.is_device() || machine_.simulation().runs_host_form(forms)) return true;
  // A stream body's views go to kernels that could not report back.
  if (!forms.is_loop()) return false;
  if (forms.checks != index_checking::in_host_code) return true;
  if (std::ranges::any_of(task.requests, &request::is_users) &&
      !std::exchange(has_met_unchecked_, true)) {
    (void)std::fputs(
        "Placid: PLACID_CHECK cannot check the indices of some loops on a GPU. Run them on a "
        "simulated device, or build C++ with -DPLACID_CHECK or without optimisation.\n",
        stderr);
  }
  return false;
}

bool body_checker::watches_for_races(const operation& op) const {
  return is_asked_for_ && (op.forms->is_loop() || shared_watch_) &&
         (!op.processor.is_device() || machine_.simulation().runs_host_form(*op.forms));
}

void body_checker::write_views(operation& op, const step& task) {
  if (!task.is_combining) add_poison(op, task);
  if (!checks_indices_of(op, task)) return detail::write_views(op.payload, task);
  // On request, a simulated device keeps its records as a GPU does, so that tests cover that code.
  const bool on_device = op.processor.is_device() && op.forms->is_loop() &&
                         (is_asked_for_ || !machine_.simulation().runs_devices_on_host());
  if (!op.checks) op.checks = std::make_shared<index_checks>();
  op.checks->begin(on_device);
  if (watches_for_races(op))
    op.checks->join(shared_watch_ ? shared_watch_ : std::make_shared<race_watch>());
  detail::write_views(op.payload, task, [&](const request& shown, std::byte* end) {
    op.has_checks = true;
    index_record record = record_for(shown.cells, shown.rank());
    record.only_combines = shown.accumulates;
    if (shown.margin == reach::faces) leave_out_corners(record, task.piece);
    if (shown.named != nullptr) add_list(record, task, shown, on_device);
    if (op.checks->is_watched() && shown.is_users() && shown.copy != nullptr &&
        !shown.accumulates && may_write(task, shown.array))
      record.watched =
          op.checks->add_watched({shown.copy->memory, shown.rank(), shown.array->name});
    op.checks->add(end, record, shown.array != nullptr ? shown.array->name : label("scratch"),
                   shown.rows());
  });
  if (!on_device) op.checks->attach_on_host();
}

bool body_checker::poisons(const task_forms& forms, place_id processor) const {
  if (!checks_all_ || graph_.mode() != planning::as_usual || forms.replay == replay_form::own ||
      forms.is_message)
    return false;
  if (!processor.is_device()) return is_asked_for_;
  return machine_.simulation().runs_devices_on_host() ? forms.portable
                                                      : forms.replay != replay_form::captured;
}

/// An overwrite() gives up all of its cells, unless `reader` needs that array's old values. A
/// write() has no values only where they were never written, or are spoiled.
std::shared_ptr<poison> body_checker::poison_for(const step& task, const step& reader) const {
  std::unordered_set<const array_state*> fetched;
  for (const request& each : reader.requests) {
    if (each.fetches()) fetched.insert(each.array);
  }
  auto made = std::make_shared<poison>();
  for (const request& each : task.requests) {
    if (!each.uses_cells() || !each.is_users() || each.named != nullptr) continue;
    const layout& memory = each.copy->memory;
    if (each.mode == access_mode::overwrite && !fetched.contains(each.array))
      made->add(memory, each.cells);
    if (each.mode != access_mode::write) continue;
    each.array->cells().inspect(each.cells, [&](cell& held, const region& part) {
      const replica& own = held.in(each.copy);
      if (held.scattered || own.authors) return;
      if (!own.valid) {
        made->add(memory, part);
      } else if (!own.writer.is_finished() || failures_.find(own.writer.serial)) {
        made->add(memory, part, own.writer.serial);
      }
    });
  }
  return made->is_empty() ? nullptr : made;
}

void body_checker::add_poison(operation& op, const step& task) {
  op.poisons.clear();
  if (poisons(*op.forms, op.processor)) {
    if (std::shared_ptr<poison> own = poison_for(task, task)) op.poisons.push_back(std::move(own));
  }
  if (shared_poison_) {
    op.poisons.push_back(shared_poison_);
    // On a GPU the first part only enqueues the poison, so the others must follow that part.
    if (!machine_.simulation().runs_devices_on_host()) graph_.order_after(first_part_);
    if (first_part_.op == nullptr) first_part_ = graph_.current();
  }
  op.has_poison = !op.poisons.empty();
}

void body_checker::begin_parts(std::span<const step> steps) {
  if (is_asked_for_ && steps.size() > 1) shared_watch_ = std::make_shared<race_watch>();
  if (steps.back().kind != step::action::join) return;
  const step& first = *std::ranges::find(steps, step::action::run, &step::kind);
  if (poisons(*first.forms, first.processor)) shared_poison_ = poison_for(steps.back(), first);
}

void body_checker::end_parts() {
  shared_watch_.reset();
  shared_poison_.reset();
  first_part_ = {};
}

}  // namespace placid::detail
