// Finds memory for work that is short of it, by evicting copies or by deferring the work.
#pragma once

#include <optional>
#include <vector>

#include "base/scope_exit.hpp"
#include "residency/binder.hpp"

namespace placid::detail {

/// The work must be planned again, once queued operations have finished with the freed memory of an
/// account. Without one, that is all accounts, which then trim their pools.
struct memory_wait {
  std::optional<std::size_t> account{};
};

/// What planning returns: nothing if it is done.
using deferral = std::optional<memory_wait>;

/// What has been tried to find memory for one piece of work. It lasts over its deferrals.
struct eviction_effort {
  int failed_allocations = 0;
  /// The accounts where the work has given up its own copies, to take exactly what it needs.
  std::vector<std::size_t> exact{};
};

/// It evicts only inside allowing(). Elsewhere any want of memory defers the work to the pending
/// queue, where later calls can be seen before a victim is chosen.
class evictor {
public:
  evictor(instance_store& store, binder& copies, task_graph& graph, const failure_log& failures)
      : store_(store), binder_(copies), graph_(graph), failures_(failures) {}

  template <class Action>
  deferral allowing(eviction_effort& so_far, Action&& action) {
    effort_ = &so_far;
    const scope_exit restore([this] { effort_ = nullptr; });
    return action();
  }

  /// Calls attempt() until it returns true, and answers each shortage that it meets. Throws
  /// out_of_memory if nothing more can be tried.
  template <class Attempt>
  deferral finding_memory(Attempt attempt);

  // For an attempt.

  /// Victims are chosen so that this many bytes can be on their way at once.
  void set_step_bytes(std::size_t bytes) { step_bytes_ = bytes; }
  [[nodiscard]] bool is_exact(std::size_t account) const;
  [[nodiscard]] bool has_exact_accounts() const {
    return effort_ != nullptr && !effort_->exact.empty();
  }
  /// Answers a shortage that can be foreseen, which is cheaper than meeting it. If it returns
  /// false, the work is deferred and the attempt must end.
  bool make_room(place_memory& memory, std::size_t bytes);
  /// Starts writing back what would go next from each account that has just lost a copy.
  void clean_next_victims();

  /// Evicts what no longer fits.
  deferral set_budget(place_memory& memory, std::size_t bytes);

  // For a chain of loops, which knows its own future.

  /// Evicts until this many bytes are free, or nothing more can go.
  deferral clear_room(place_id place, std::size_t bytes);
  /// Evicts the copy that has just this box, if there still is one. Call it inside allowing().
  deferral evict_window(array_state& array, place_id place, const region& box);

  [[nodiscard]] std::size_t evictions(std::size_t account) const {
    return account < evictions_.size() ? evictions_[account] : 0;
  }

private:
  [[nodiscard]] std::uint64_t lead_at(const place_memory& memory) const;
  bool evict_for(place_memory& memory, std::size_t bytes);
  void evict(evictable& victim, bool joins_users = false);
  void write_back(const evictable& leaving);
  void answer(const shortage& lack);
  bool answer(const out_of_memory& problem);
  bool become_exact(std::size_t account);
  bool evict_after(const allocation_failure& problem);

  instance_store& store_;
  binder& binder_;
  task_graph& graph_;
  const failure_log& failures_;
  eviction_effort* effort_ = nullptr;
  deferral deferred_;
  std::size_t step_bytes_ = 0;
  std::vector<std::size_t> evictions_;     // by account
  std::vector<std::size_t> evicted_from_;  // the accounts, during one finding_memory()
};

template <class Attempt>
deferral evictor::finding_memory(Attempt attempt) try {
  store_.index.begin();
  evicted_from_.clear();
  deferred_.reset();
  try {
    for (bool done = false; !done && !deferred_;) {
      try {
        done = attempt();
      } catch (const shortage& lack) {
        answer(lack);
      }
    }
  } catch (const out_of_memory& problem) {
    if (answer(problem)) return memory_wait{};
    throw;
  }
  if (effort_ != nullptr && !deferred_) *effort_ = {};
  return deferred_;
} catch (const frees_pending& pending) {
  return memory_wait{pending.account};
}

}  // namespace placid::detail
