// Notes how a step finds its cells, copies its operations, and reads off how it leaves them.
#include "steady/step_learner.hpp"

#include <algorithm>

#include "execute/bodies/index_checks.hpp"

namespace placid::detail {

namespace {

/// A smaller graph takes longer to launch than its kernels would.
constexpr std::size_t least_operations = 4;
constexpr std::size_t most_operations = 16384;
/// Operations that touch more than this on average take far longer than planning them does. Streams
/// serve them better than a graph, since those have priorities and copy engines.
constexpr std::size_t most_average_bytes = 96 * mib;
/// In those two rules, this many requests count as an operation, since planning them takes as long.
constexpr std::size_t requests_like_operation = 16;
/// A plan keeps the memory of its temporaries.
constexpr std::size_t most_temporary_bytes = 8 * mib;

/// A write of some rows leaves the others as it found them.
bool depends_on_cells(const request& wanted) {
  return wanted.fetches() || wanted.named != nullptr;
}

bool can_be_stored(const operation& op) {
  if (op.lanes == lane_class::borrowed || (op.has_checks && op.checks->is_on_device()))
    return false;
  // The host form of a kernel task is a body like any other.
  return op.kind != operation_kind::task || op.processor.is_device() || is_predictable(*op.forms);
}

}  // namespace

step_learner::step_learner(planner& plans, op_ref gate) : plans_(plans), gate_(gate) {
  made_->operations = std::make_shared<stored_step>(first_, tasks_before_);
  plans.set_observer(this);
  plans.graph().set_keeps_writers(true);
  plans.keep_temporaries_in(&made_->temporaries);
}

void step_learner::stop_watching() {
  plans_.set_observer(nullptr);
  plans_.graph().set_keeps_writers(false);
  plans_.keep_temporaries_in(nullptr);
}

void step_learner::note_request(const request& wanted) {
  array_state& array = *wanted.array;
  const array_shape& shape = array.shape;
  auto found = arrays_.find(&array);
  if (found == arrays_.end())
    found = arrays_
                .emplace(&array, watched_array{{&array, array.layout_version},
                                               {shape.bounds, shape.rank, shape.order}})
                .first;
  array.cells().inspect(wanted.cells, [&](const cell& now, const region& part) {
    found->second.cells.update(part, [&](touched& each) {
      if (std::exchange(each.is_named, true) || !depends_on_cells(wanted)) return;
      each.is_needed = true;
      each.filling = now.filling;
      each.scattered = now.scattered;
      for (const replica& held : now.replicas) {
        if (held.valid) each.valid.push_back(held.copy);
      }
    });
  });
}

void step_learner::begin_call(const known_call& call, work& lowered) {
  call_ = &call;
  ++made_->calls;
  for (const array_state& each : lowered.temporaries) made_->temporary_bytes += each.bytes;
  is_usable_ &= made_->temporary_bytes <= most_temporary_bytes;
  if (!is_usable_) return stop_watching();
  for (const named_cells& each : lowered.named) made_->sets.push_back(each.rows);
  // What a call fetches, it finds as it was before any of its parts wrote.
  for (const bool fetches : {true, false}) {
    lowered.for_each_request([&](const request& each) {
      // A prefetch that only reserves memory marks its copy, which a cached plan would not.
      if (each.mode == access_mode::scratch && !each.is_empty) give_up();
      if (each.has_cells && each.role != request_role::view && !each.array->is_temporary &&
          depends_on_cells(each) == fetches)
        note_request(each);
    });
  }
}

void step_learner::add(operation& op, body_source source) {
  stored_step& stored = *made_->operations;
  is_usable_ &=
      can_be_stored(op) && op.serial == first_ + stored.size() && stored.size() < most_operations;
  if (!is_usable_) return;
  plans_.graph().order_after(gate_);
  source.call = made_->calls - 1;
  stored.add(op, plans_.graph().predecessors(), std::move(source));
  op.pattern = 0;  // a graph for just this run would be wasted
}

/// The operation last added uses the cells, some of which no operation of the step has written.
void step_learner::note_use(array_state& array, planned_array::source use) {
  if (array.is_temporary) return;
  watched_array& watched = arrays_.at(&array);
  std::vector<region> found;
  watched.cells.inspect(use.cells, [&](const touched& each, const region& part) {
    if (std::ranges::count(each.written, use.copy) == 0 &&
        (std::ranges::count(each.valid, use.copy) > 0 || each.scattered.find(use.copy) != nullptr))
      found.push_back(part);
  });
  coalesce(found);
  for (const region& cells : found) {
    std::vector<planned_array::source>& all = watched.planned.sources;
    const auto [known, is_new] = watched.sources.try_emplace(
        {use.copy, cells.lo, cells.hi, use.is_kept, use.poisons, use.is_moved}, all.size());
    if (is_new) all.emplace_back(use).cells = cells;
    all[known->second].users.push_back(static_cast<std::uint32_t>(made_->operations->size() - 1));
  }
}

void step_learner::note_write(array_state& array, const instance* copy, const region& cells,
                              bool is_all) {
  if (array.is_temporary) return;
  arrays_.at(&array).is_written = true;
  if (!is_all) return;
  arrays_.at(&array).cells.update(cells, [&](touched& each) {
    if (std::ranges::count(each.written, copy) == 0) each.written.push_back(copy);
  });
}

void step_learner::note_task(operation& op, const step& task, std::span<const request> requests) {
  body_source source;
  if (task.kind == step::action::run) {
    const bool is_part = task.origin == step::body_origin::copied_for_part;
    source = {is_part ? body_source::way::copied_for_part : body_source::way::moved, 0,
              task.is_combining ? call_->share(task.source) : nullptr, task.part};
  }
  for (const request& each : task.requests) {
    if (each.is_empty) continue;
    // Scratch is freed at once, and managed memory is moved without being part of any cell's state.
    is_usable_ &= each.array != nullptr && each.copy->kind != memory_kind::managed &&
                  !each.copy->space.is_extension();
    bytes_ += each.bytes;
    ++requests_;
  }
  add(op, std::move(source));
  if (!is_usable_) return;
  const bool poisons = op.kind == operation_kind::task && !task.is_combining &&
                       plans_.steps().checker().poisons(*op.forms, op.processor);
  for (const request& each : requests) {
    if (!each.has_cells || each.role == request_role::view || !each.fetches()) continue;
    const bool is_kept = !each.reads();
    each.for_each_part([&](const region& part) {
      note_use(*each.array,
               {each.copy,
                part,
                is_kept,
                poisons && is_kept && each.named == nullptr && each.uses_cells() && !each.is_token,
                {}});
    });
  }
  for (const request& each : requests) {
    if (each.uses_cells() && each.writes())
      each.for_each_part([&](const region& part) {
        note_write(*each.array, each.copy, part, each.named == nullptr);
      });
  }
}

void step_learner::note_transfer(operation& op, const planned_transfer& copy) {
  is_usable_ &= copy.array.is_temporary || arrays_.contains(&copy.array);
  add(op, {});
  if (!is_usable_) return;
  bytes_ += op.work;
  for (const wanted_cells& each : copy.targets) {
    if (copy.source != nullptr) note_use(copy.array, {copy.source, each.cells, false, false, {}});
    note_write(copy.array, each.copy, each.cells, !each.rows);
    if (each.rows) made_->sets.push_back(each.rows);
  }
  for (const auto& [list, read] : copy.lists) {
    if (list == nullptr) continue;
    note_request({*list, access_mode::read, read->place, read->place});
    note_use(*list, {read, list->shape.bounds, false, false, {}, false});
  }
}

array_change::cell_change step_learner::change_of(const cell& now, const region& part,
                                                  int slowest) const {
  const auto is_ours = [this](const op_ref& user) { return user.serial >= first_; };
  array_change::cell_change made{part, rows_in(part, slowest), now.filling, now.scattered, {}};
  for (const replica& each : now.replicas) {
    made.replicas.push_back(
        {each.copy, each.valid, each.is_original, std::ranges::any_of(each.readers, is_ours),
         is_ours(each.writer) ? std::optional<std::uint32_t>(each.writer.serial - first_)
                              : std::nullopt});
    for (const auto& [writer, rows] : each.authors.all()) {
      if (is_ours(writer))
        made.replicas.back().authors.emplace_back(
            static_cast<std::uint32_t>(writer.serial - first_), rows);
    }
  }
  return made;
}

void step_learner::describe(watched_array& watched) const {
  planned_array& planned = watched.planned;
  auto change = std::make_shared<array_change>();
  change->writes = watched.is_written;
  watched.cells.merge([](touched& each) { each.written.clear(); });
  watched.cells.inspect(planned.array->shape.bounds, [&](const touched& each, const region& box) {
    if (each.is_needed) planned.needs.push_back({box, each.valid, each.filling, each.scattered});
    if (!each.is_named) return;
    planned.array->cells().inspect(box, [&](const cell& now, const region& part) {
      change->boxes.push_back(change_of(now, part, planned.array->slowest()));
    });
  });
  planned.change = std::move(change);
}

std::unique_ptr<cached_plan> step_learner::finish() {
  stop_watching();
  const std::size_t operations = made_->operations->size();
  const std::size_t weight = std::max(operations, requests_ / requests_like_operation);
  if (!is_usable_ || !made_->operations->pays_as_a_whole() || weight < least_operations ||
      bytes_ / weight > most_average_bytes ||
      plans_.graph().last_serial() + 1 != first_ + operations ||
      plans_.store().layout_version() != layout_version_ || plans_.failures().any_spoiled() ||
      plans_.store().index.has_pressure())
    return nullptr;
  for (auto& [array, watched] : arrays_) {
    describe(watched);
    made_->arrays.push_back(std::move(watched.planned));
  }
  for (array_state& each : made_->temporaries) {
    for (const std::unique_ptr<instance>& copy : each.copies)
      std::ranges::copy(each.users_of(*copy, each.shape.bounds),
                        std::back_inserter(made_->last_users));
  }
  made_->moved = traffic_since(traffic_before_, plans_.store().transfers.traffic());
  made_->tasks = plans_.steps().tasks() - tasks_before_;
  return made_->is_outdated() ? nullptr : std::move(made_);
}

}  // namespace placid::detail
