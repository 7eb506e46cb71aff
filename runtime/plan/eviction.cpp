// Makes room: evicts what the rankings choose, and answers shortages and refusals.
#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "plan/planner.hpp"

namespace placid::detail {

namespace {

/// The task cannot fit its budget, whatever else goes.
struct over_budget : out_of_memory {
  explicit over_budget(const std::string& message) : error(message), out_of_memory(message) {}
};

}  // namespace

bool planner::is_exact(std::size_t account) const {
  return std::ranges::find(effort_->exact, account) != effort_->exact.end();
}

/// A lead of one task lets the two directions of the link overlap, and two let the kernel overlap
/// both. Each costs one more miss in a sweep, so it is kept to a small share of the memory.
std::uint64_t planner::lead_at(const place_memory& memory) const {
  const std::size_t tasks = memory.limit() / std::max<std::size_t>(task_bytes_, 1);
  return std::max(std::min<std::size_t>(tasks / 5, 2), std::min<std::size_t>(tasks / 12, 8));
}

/// Copies to the host the cells that no other copy has.
void planner::write_back(const holding& leaving) {
  array_state& array = *leaving.array;
  const instance* copy = leaving.copy;
  const failure_log& failures = executor_.failures();
  std::vector<region> only_here;
  const auto look = [&](cell& each, const region& part) {
    if (failures.any_spoiled()) each.drop_failed_copies(failures);
    const auto is_another = [&](const replica& held) {
      return held.valid && held.copy != copy && !held.copy->is_ghost();
    };
    if (each.in(copy).valid && std::ranges::none_of(each.replicas, is_another))
      only_here.push_back(part);
  };
  if (leaving.kind == holding::form::block) {
    array.cells.inspect(array.cells_in(*copy), look);
  } else {
    for (const region& cells : boxes_in(copy->memory, array.shape.order, leaving.span))
      array.cells.inspect(cells, look);
  }
  coalesce(only_here);
  graph_.set_paced(true);
  for (const region& cells : only_here)
    fetch(array, binder_.bind_at_host(array, cells, 0, leaving.account), cells, 0,
          {copy_reason::eviction});
}

void planner::evict(holding& victim) {
  array_state& array = *victim.array;
  const std::size_t account = victim.account;
  if (victim.kind != holding::form::visit) write_back(victim);
  residency::remember(victim);
  if (victim.kind == holding::form::visit) {
    end_visit(victim, true);
  } else if (victim.kind == holding::form::mapping) {
    binder_.release_mapping(victim);
  } else {
    binder_.release(array, *victim.copy);
  }
  evictions_.resize(std::max(evictions_.size(), account + 1));
  // Another library may have given memory back.
  if (++evictions_[account] % 256 == 0 && effort_->refusals == 0)
    binder_.memories()[account].review_ceiling();
}

/// Returns whether the account now has room.
bool planner::evict_for(place_memory& memory, std::size_t bytes) {
  if (memory.has_room(bytes)) return true;
  residency_.press(memory.account());
  if (evicted_from_.empty() || evicted_from_.back() != memory.account())
    evicted_from_.push_back(memory.account());
  while (!memory.has_room(bytes)) {
    holding* victim = residency_.choose(memory.account(), lead_at(memory));
    if (victim == nullptr) return false;
    evict(*victim);
  }
  return true;
}

/// A write-back starts as soon as its cells are written. With more tasks in the window, the next
/// one's is planned long before then. Without, it is planned now, to run beside this task's upload.
void planner::clean_next_victim(place_memory& memory) {
  const std::uint64_t lead = lead_at(memory);
  if (residency_.sees_ahead() || lead == 0 || !memory.place().is_device()) return;
  const holding* next = residency_.choose(memory.account(), lead);
  try {
    if (next != nullptr && next->kind != holding::form::visit) write_back(*next);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its eviction will tell
  }
}

/// The task's own copies may hold much more than it needs, so all of them go.
bool planner::become_exact(std::size_t account) {
  if (is_exact(account)) return false;
  effort_->exact.push_back(account);
  residency_.begin();
  while (holding* victim = residency_.choose(account, 0)) evict(*victim);
  return true;
}

void planner::answer(const shortage& lack) {
  const bool is_new = residency_.press(lack.account);
  if (!effort_->may_evict) throw not_yet(lack.account);
  // Until now no record was kept of which parts of its copies the task uses.
  if (is_new) return residency_.begin();
  place_memory& memory = binder_.memories()[lack.account];
  if (evict_for(memory, lack.bytes)) return;
  if (memory.load() + lack.bytes <= memory.budget()) return memory.raise_ceiling_for(lack.bytes);
  if (become_exact(lack.account)) return;
  throw over_budget(concat("it needs ", size_text(memory.load() + lack.bytes), " at ",
                           memory.name(), ", counting what guards hold, but the budget is ",
                           size_text(memory.budget())));
}

/// Logical devices and extensions can share a GPU, so the memory may have to come from another.
bool planner::evict_after(const refusal& problem) {
  place_memory& refused = binder_.memories()[problem.account];
  if (refused.kind() == memory_kind::pageable && !refused.extension().is_extension()) return false;
  // Blocks that share pages free nothing until their neighbours go, so each try takes more.
  const std::size_t wanted = problem.bytes << std::min((effort_->refusals - 1) / 2, 20);
  const auto take_from = [&](place_memory& memory) {
    const std::size_t before = memory.load();
    memory.lower_ceiling();
    evict_for(memory, std::min(wanted, memory.limit()));
    return memory.load() < before;
  };
  if (residency_.press(problem.account)) return true;
  if (take_from(refused)) return true;
  for (place_memory& each : binder_.memories()) {
    if (&each == &refused || each.load() == 0 || !each.place().is_device() ||
        machine_.location_of(each.place()) != machine_.location_of(refused.place()))
      continue;
    if (residency_.press(each.account()) || take_from(each)) return true;
  }
  // A task that its budget has made exact already gets as many tries as any other.
  return become_exact(problem.account) || effort_->refusals == 2;
}

/// Returns whether another try may succeed, once freed memory is unused and all pools are trimmed.
/// That alone is the first answer.
bool planner::answer(const out_of_memory& problem) {
  if (!effort_->may_evict) return true;
  if (dynamic_cast<const over_budget*>(&problem) != nullptr) return false;
  if (effort_->refusals++ == 0) return true;
  const auto* refused = dynamic_cast<const refusal*>(&problem);
  try {
    return refused != nullptr && evict_after(*refused);
  } catch (const refusal& at_host) {
    // Past a refusal of pinned memory, the write-back goes to pageable memory.
    place_memory& memory = binder_.memories()[at_host.account];
    if (memory.kind() != memory_kind::pinned) throw;
    memory.lower_ceiling();
    return true;
  }
}

void planner::set_budget(place_id place, const data_place* extension, std::size_t bytes) {
  place_memory& memory = binder_.memory_at(place, extension);
  // Pageable memory at the host has nowhere to go.
  if (memory.account() == place_id::host().index() && memory.kind() != memory_kind::pinned) return;
  memory.set_budget(bytes);
  task_bytes_ = no_budget;
  finding_memory([&] {
    if (!memory.has_room(0) && !effort_->may_evict) throw not_yet(memory.account());
    evict_for(memory, 0);
    return true;
  });
  memory.reclaim();
}

bool planner::reclaim_memory() {
  bool owes = false;
  for (place_memory& each : binder_.memories()) {
    each.reclaim();
    owes |= each.owes_memory();
  }
  return owes;
}

void planner::trim(bool may_block) {
  graph_.poll_lanes();
  for (place_memory& each : binder_.memories()) each.trim(may_block);
}

void planner::review_ceilings() {
  for (place_memory& each : binder_.memories()) each.review_ceiling();
}

}  // namespace placid::detail
