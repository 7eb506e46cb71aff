// A pattern through Placid, wherever its tasks run.
#pragma once

#include <placid/core.hpp>

#include "patterns.hpp"

namespace bench {

using stamp_views = std::span<const placid::view<const stamp, 0>>;
using stamp_view = placid::view<stamp, 0>;

inline pattern_task with_addresses(pattern_task task, stamp_views inputs,
                                   const stamp_view& output) {
  for (int k = 0; k < task.count; ++k) task.inputs[k] = inputs[k].data();
  task.output = output.data();
  return task;
}

/// body_of(task) gives a body for a pointer to a pattern_task.
template <class BodyOf>
double placid_pattern(placid::runtime& rt, const pattern& shape, int workers, BodyOf body_of) {
  std::vector<placid::logical_data<stamp, 0>> outputs(shape.tasks());
  for (auto& each : outputs) each = rt.create<stamp>();
  std::vector<placid::data_access<const stamp, 0>> reads;
  const auto run = [&](const std::vector<pattern_task>& tasks) {
    for (const pattern_task& each : tasks) {
      reads.clear();
      for (const int source : shape.inputs[each.number]) reads.push_back(outputs[source].read());
      rt.task(reads, outputs[each.number].write(), body_of(&each));
    }
    rt.wait();
  };
  return shortest_task(shape, {workers, run, [&](int task) { return rt.get(outputs[task]); }});
}

}  // namespace bench
