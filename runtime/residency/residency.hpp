// Gets the cells that a step needs into a copy at the place where it needs them.
#pragma once

#include <placid/statistics.hpp>
#include <span>

#include "residency/evictor.hpp"

namespace placid::detail {

/// Preparing a step only adds, fills and evicts copies. That changes no value, so it can fail or be
/// deferred at any point, and be done again later.
class residency {
public:
  residency(const topology& machine, task_graph& graph, executor& runner, row_lists& lists,
            std::span<const place_allocator> allocators)
      : graph_(graph),
        executor_(runner),
        store_(machine, graph, runner, lists, allocators),
        evictor_(store_, binder_, graph, runner.failures()) {}

  instance_store& store() { return store_; }
  evictor& eviction() { return evictor_; }

  /// Binds every request to a copy, and plans the transfers of the stale cells that it needs.
  /// Throws out_of_memory or device_error.
  deferral prepare(step& next);
  /// The same for steps that must all see the values from before the first of them.
  deferral prepare_together(std::span<step> steps);
  /// Whether the step last prepared has scratch memory.
  [[nodiscard]] bool has_scratch() const { return !scratch_.empty(); }
  /// Notes that the graph's current operation uses that memory.
  void note_scratch_user();
  void release_scratch();

  /// Plans the transfers that bring an array's adopted memory up to date. Throws as prepare() does.
  deferral write_back(array_state& array, transfer_reason reason);
  /// The caller may change that memory, so other copies become stale. Returns false if it lacks
  /// some values, whose copies are then left alone.
  bool forget_other_copies(array_state& array);
  /// Frees every copy of a step's one array that the step is not bound to, but for adopted memory.
  void keep_only(const step& bound);

  [[nodiscard]] std::vector<place_counters> counters();

private:
  struct scratch_space {
    instance copy;
    std::size_t bytes;
  };

  bool bind_resident(step& next);
  bool bind_requests(step& next);
  bool needs_exact_copy(const request& wanted);
  void touch(instance& copy, const request& wanted);
  [[gnu::noinline]] void keep_present_copies(std::span<const step> steps);
  instance* bind(const request& wanted, const step& of);
  void fetch_requests(step& next, std::uint64_t removals);
  void lease_scratch(step& next);

  task_graph& graph_;
  executor& executor_;
  instance_store store_;
  binder binder_{store_};
  evictor evictor_;
  std::vector<scratch_space> scratch_;
  std::vector<wanted_cells> wanted_;  // by one access
};

}  // namespace placid::detail
