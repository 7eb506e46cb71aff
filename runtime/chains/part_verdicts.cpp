// Follows the loops in the program's order, to find who reads from whom.
#include "chains/part_verdicts.hpp"

#include <map>
#include <unordered_map>

#include "geometry/claims.hpp"

namespace placid::detail {

namespace {

/// Each writer gets a signal of its own, so the next chain need not wait for the last write-back.
void make_depend_on(planner& plans, op_ref verdict, array_state& array, const region& cells) {
  std::map<serial_number, op_ref> standing_for;
  array.cells().update(cells, [&](cell& held) {
    for (replica& each : held.replicas) {
      if (!each.valid) continue;
      const auto [known, is_new] = standing_for.try_emplace(each.writer.serial);
      if (is_new) {
        plans.signal_after({}, [&](task_graph& graph) {
          graph.use_result_of(each.writer);
          graph.use_result_of(verdict);
        });
        known->second = plans.graph().last_planned();
      }
      each.writer = known->second;
    }
  });
}

/// Calls visit(use, the part's number counted from `first`, cells).
template <class Visit>
void for_each_box(const loop_outline& loop, std::size_t first, Visit visit) {
  for (const loop_outline::use& use : loop.uses) {
    for (std::size_t part = 0; part < use.boxes.size(); ++part) {
      for (const region& cells : use.boxes[part]) visit(use, first + part, cells);
    }
  }
}

}  // namespace

part_verdicts::part_verdicts(std::span<const loop_outline> loops) : loops_(loops.size()) {
  std::vector<part_record*> numbered;
  std::vector<array_state*> arrays;  // in the order of their first use, which every run shares
  std::unordered_map<array_state*, claims> writers;
  const auto writers_of = [&](array_state* array) -> claims& {
    const array_shape& shape = array->shape;
    const auto [known, is_new] = writers.try_emplace(array, shape.bounds, shape.rank, shape.order);
    if (is_new) arrays.push_back(array);
    return known->second;
  };
  for (std::size_t loop = 0; loop < loops.size(); ++loop) {
    const std::size_t first = numbered.size();
    loops_[loop].resize(loops[loop].parts.size());
    for (part_record& each : loops_[loop]) numbered.push_back(&each);
    const auto is_combined = [](const loop_outline::use& use) {
      return use.kind == loop_outline::use::form::combined;
    };
    // All the reads come first, since the parts of a loop see the values from before it.
    for_each_box(loops[loop], first,
                 [&](const loop_outline::use& use, std::size_t own, const region& cells) {
                   if (!use.reads || is_combined(use)) return;
                   writers_of(use.array).for_each_in(
                       cells, [&](std::size_t writer, const region& /*part*/) {
                         numbered[own]->sources.push_back(numbered[writer]);
                       });
                 });
    for_each_box(loops[loop], first,
                 [&](const loop_outline::use& use, std::size_t own, const region& cells) {
                   if (is_combined(use))
                     return void(numbered[own]->left.emplace_back(use.array, cells));
                   if (use.writes)
                     writers_of(use.array).add(own, cells, [](auto... /*replaced*/) {});
                 });
  }
  for (array_state* array : arrays) {
    writers.at(array).for_each_in(array->shape.bounds,
                                  [&](std::size_t writer, const region& cells) {
                                    numbered[writer]->left.emplace_back(array, cells);
                                  });
  }
}

void part_verdicts::plan(planner& plans, std::size_t loop) {
  for (part_record& each : loops_[loop]) {
    plans.signal_after({}, [&](task_graph& graph) {
      for (const part_record* source : each.sources) graph.use_result_of(source->verdict);
      for (const op_ref& slice : each.slices) graph.use_result_of(slice);
    });
    each.verdict = plans.graph().last_planned();
    for (const auto& [array, cells] : each.left) make_depend_on(plans, each.verdict, *array, cells);
  }
}

}  // namespace placid::detail
