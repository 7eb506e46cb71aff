// Checks a cached plan against the arrays' cells, and enters a run of it in the graph.
#include "steady/cached_plan.hpp"

#include <algorithm>
#include <unordered_map>

namespace placid::detail {

namespace {

/// `part` is null unless the writer stands for all of it.
outside_input input_from(std::span<const change_cycle::run> cycle, op_ref writer,
                         const planned_array::source& source, const region* part) {
  const auto run = std::ranges::find_if(cycle, [&](const change_cycle::run& one) {
    return writer.serial - one.first.serial < one.operations;
  });
  outside_input found{0, writer.serial, {}, source.is_kept, {}};
  if (run != cycle.end())
    found = {0, writer.serial - run->first.serial, run - cycle.begin(), source.is_kept, {}};
  if (source.poisons && part != nullptr)
    found.poisoned =
        simplified(shape_by_element(source.copy->memory, *part, source.copy->memory, part->lo));
  return found;
}

bool has_needs_met(const planned_array& planned, box_map<cell>& cells) {
  bool is_met = true;
  for (const planned_array::need& need : planned.needs) {
    cells.inspect(need.cells, [&](const cell& each) {
      is_met &= each.filling == need.filling && each.scattered == need.scattered;
      for (const replica& held : each.replicas)
        is_met &= held.valid == (std::ranges::count(need.valid, held.copy) > 0);
    });
  }
  return is_met;
}

/// Visits the operations that the step conflicts with.
template <class Visitor>
void for_each_earlier_user(const planned_array& planned, Visitor visit) {
  for (const array_change::cell_change& box : planned.change->boxes) {
    planned.array->cells_in_cycle().inspect(box.cells, [&](cell& each) {
      for (const array_change::replica_change& use : box.replicas) {
        const replica& held = each.in(use.copy);
        if (use.writer || use.is_read) visit(held.writer);
        if (!use.writer) continue;
        for (const op_ref& reader : held.readers) visit(reader);
      }
    });
  }
}

/// Each run in a steady cycle has been ordered after all other users that it conflicts with.
void order_after_cycle(const planned_array& planned, task_graph& graph) {
  for (const change_cycle::run& each : planned.array->cycle().runs()) {
    if (each.change->writes || planned.change->writes) graph.order_after(each.first);
  }
}

}  // namespace

cached_plan::~cached_plan() {
  for (array_state& each : temporaries) {
    for (const std::unique_ptr<instance>& copy : each.copies)
      copy->earlier_users.insert(copy->earlier_users.end(), last_users.begin(), last_users.end());
    plans.store().release_all(each);
  }
}

bool cached_plan::is_outdated() const {
  return std::ranges::any_of(arrays, [](const planned_array& each) {
    return each.array->layout_version != each.layout_version;
  });
}

/// Returns false if one transfer would take cells from writers that may end differently.
bool cached_plan::find_inputs(planned_array& each) {
  const std::span<const change_cycle::run> cycle = each.array->cycle().runs();
  auto inputs = std::make_shared<std::vector<outside_input>>();
  std::unordered_map<std::uint32_t, serial_number> writers_of_fetches;
  bool is_exact = true;
  // Only if the writer stands for all of `part`, and not just for some rows, is that given.
  const auto add = [&](const planned_array::source& source, op_ref writer, const region* part) {
    outside_input found = input_from(cycle, writer, source, part);
    const bool is_sound =
        !found.earlier_run && writer.is_finished() && !plans.failures().find(writer.serial);
    for (const std::uint32_t user : source.users) {
      const serial_number key = is_sound ? 0 : writer.serial;
      if ((*operations)[user].task == 0 && source.is_moved && part != nullptr)
        is_exact &= writers_of_fetches.try_emplace(user, key).first->second == key;
      found.user = user;
      if (!is_sound) inputs->push_back(found);
    }
  };
  for (const planned_array::source& source : each.sources) {
    each.array->cells_in_cycle().inspect(source.cells, [&](cell& held, const region& part) {
      const replica& used = held.in(source.copy);
      if (!used.authors) return add(source, used.writer, &part);
      for (const auto& [writer, rows] : used.authors.all()) {
        if (rows.meets(rows_in(part, each.array->slowest()))) add(source, writer, nullptr);
      }
    });
  }
  each.inputs = inputs->empty() ? nullptr : std::move(inputs);
  return is_exact;
}

bool cached_plan::fits(bool checks_every_run) {
  return std::ranges::all_of(arrays, [&](planned_array& each) {
    each.is_steady = !checks_every_run && each.array->cycle().is_steady_for(*each.change);
    if (each.is_steady) return true;
    box_map<cell>& cells = each.array->cells_in_cycle();
    each.array->cycle().turn_to(*each.change);
    return has_needs_met(each, cells) && find_inputs(each);
  });
}

op_ref cached_plan::find_host_task() const {
  op_ref found;
  for (const planned_array& each : arrays) {
    if (each.is_steady) continue;
    for_each_earlier_user(each, [&](op_ref user) {
      const operation* op = user.live();
      if (op != nullptr && !op->is_resolved() && op->kind == operation_kind::task &&
          !op->processor.is_device() && (operations->is_graph() || !is_predictable(*op->forms)))
        found = user;
    });
  }
  return found;
}

op_ref cached_plan::commit(step_run& run) {
  task_graph& graph = plans.graph();
  const operation& first = (*operations)[0].op;
  const place_id starter = operations->is_graph() ? first.processor : place_id::host();
  graph.begin(operation_kind::step, starter, first.priority).body = &run;
  const op_ref whole = graph.current();
  run.operations = operations;
  run.tasks_before = plans.steps().tasks();
  for (const op_ref& user : last_users) graph.order_after(user);
  last_users.assign(1, whole);
  for (const planned_array& each : arrays) {
    change_cycle& cycle = each.array->cycle();
    each.is_steady ? order_after_cycle(each, graph)
                   : for_each_earlier_user(each, [&](op_ref user) { graph.order_after(user); });
    if (each.inputs) {
      run.arrays.push_back({each.inputs, run.earlier_runs.size()});
      for (const change_cycle::run& earlier : cycle.runs())
        run.earlier_runs.push_back(earlier.first.serial);
    }
    cycle.add(each.change, whole, operations->size());
  }
  graph.commit_step(operations->size(), calls);
  plans.steps().count_tasks(tasks);
  plans.store().transfers.count_traffic(moved, 1);
  return whole;
}

}  // namespace placid::detail
