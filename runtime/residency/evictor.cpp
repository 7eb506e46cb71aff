// Evicts what the eviction index chooses, and answers shortages and failed allocations.
#include "residency/evictor.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "coherence/row_holders.hpp"
#include "residency/managed_visits.hpp"

namespace placid::detail {

namespace {

/// The task cannot fit its budget, whatever else goes.
struct over_budget : out_of_memory {
  explicit over_budget(const std::string& message) : error(message), out_of_memory(message) {}
};

}  // namespace

bool evictor::is_exact(std::size_t account) const {
  return effort_ != nullptr && std::ranges::count(effort_->exact, account) > 0;
}

/// The *lead* is how many of the latest tasks keep their memory when a victim is chosen. A lead of
/// one task lets the two directions of the link overlap, and two let the kernel overlap both. Each
/// costs one more miss in a sweep, so it is kept to a small share of the memory.
std::uint64_t evictor::lead_at(const place_memory& memory) const {
  const std::size_t tasks = memory.limit() / std::max<std::size_t>(step_bytes_, 1);
  return std::max(std::min<std::size_t>(tasks / 5, 2), std::min<std::size_t>(tasks / 12, 8));
}

/// Copies to the host the cells that no other copy has.
void evictor::write_back(const evictable& leaving) {
  array_state& array = *leaving.array;
  const instance* copy = leaving.copy;
  std::vector<region> only_here;
  std::vector<wanted_cells> rows_only_here;
  const auto look = [&](cell& each, const region& part) {
    if (failures_.any_spoiled()) drop_failed_copies(array, each, failures_);
    if (each.scattered) {
      if (const row_set rows = row_holders(array, each, part).only_in(copy))
        rows_only_here.push_back({nullptr, with_rows(part, array.slowest(), rows.hull()), rows});
      return;
    }
    const auto is_another = [&](const replica& held) {
      return held.valid && held.copy != copy && !held.copy->is_ghost();
    };
    if (each.in(copy).valid && !each.filling && std::ranges::none_of(each.replicas, is_another))
      only_here.push_back(part);
  };
  if (leaving.kind == evictable::form::block) {
    array.cells().inspect(array.cells_in(*copy), look);
  } else {
    for (const region& cells : boxes_in(copy->memory, array.shape.order, leaving.span))
      array.cells().inspect(cells, look);
  }
  coalesce(only_here);
  graph_.set_paced(true);
  for (const region& cells : only_here)
    binder_.fetch_to_host(array, cells, {}, 0, {transfer_reason::eviction}, leaving.account);
  for (const wanted_cells& each : rows_only_here)
    binder_.fetch_to_host(array, each.cells, each.rows, 0, {transfer_reason::eviction},
                          leaving.account);
}

void evictor::evict(evictable& victim, bool joins_users) {
  array_state& array = *victim.array;
  const std::size_t account = victim.account;
  if (victim.kind != evictable::form::visit) write_back(victim);
  eviction_index::remember(victim);
  if (victim.kind == evictable::form::visit) {
    end_visit(store_, victim, true);
  } else if (victim.kind == evictable::form::mapping) {
    store_.release_mapping(victim);
  } else {
    store_.release(array, *victim.copy, joins_users);
  }
  evictions_.resize(std::max(evictions_.size(), account + 1));
  // Another library may have given memory back.
  if (++evictions_[account] % 256 == 0 && effort_->failed_allocations == 0)
    store_.accounts[account].review_ceiling();
}

/// Returns whether the account now has room.
bool evictor::evict_for(place_memory& memory, std::size_t bytes) {
  if (memory.has_room(bytes)) return true;
  store_.release_spares();
  store_.index.press(memory.account());
  if (evicted_from_.empty() || evicted_from_.back() != memory.account())
    evicted_from_.push_back(memory.account());
  while (!memory.has_room(bytes)) {
    evictable* victim = store_.index.choose(memory.account(), lead_at(memory));
    if (victim == nullptr) return false;
    evict(*victim);
  }
  return true;
}

/// A write-back starts as soon as its cells are written. If more tasks are pending, the next
/// victim's write-back is planned long before then. Otherwise it is planned now, to run beside this
/// task's upload.
void evictor::clean_next_victims() {
  for (const std::size_t account : std::exchange(evicted_from_, {})) {
    const std::uint64_t lead = lead_at(store_.accounts[account]);
    if (store_.index.sees_ahead() || lead == 0 || !store_.accounts[account].place().is_device())
      continue;
    const evictable* next = store_.index.choose(account, lead);
    try {
      if (next != nullptr && next->kind != evictable::form::visit) write_back(*next);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): evicting it will throw
    }
  }
}

/// The task's own copies may hold much more than it needs, so all of them go.
bool evictor::become_exact(std::size_t account) {
  if (is_exact(account)) return false;
  effort_->exact.push_back(account);
  store_.index.begin();
  while (evictable* victim = store_.index.choose(account, 0)) evict(*victim);
  return true;
}

void evictor::answer(const shortage& lack) {
  const bool is_new = store_.index.press(lack.account);
  if (effort_ == nullptr) return void(deferred_ = memory_wait{lack.account});
  // Until now no record was kept of which parts of its copies the task uses.
  if (is_new) return store_.index.begin();
  place_memory& memory = store_.accounts[lack.account];
  if (evict_for(memory, lack.bytes)) return;
  if (memory.load() + lack.bytes <= memory.budget()) return memory.raise_ceiling_for(lack.bytes);
  if (become_exact(lack.account)) return;
  throw over_budget(concat("it needs ", size_text(memory.load() + lack.bytes), " at ",
                           memory.name(), ", counting what guards hold, but the budget is ",
                           size_text(memory.budget())));
}

/// Logical devices and extensions can share a GPU, so the memory may have to come from another.
bool evictor::evict_after(const allocation_failure& problem) {
  place_memory& refused = store_.accounts[problem.account];
  if (refused.kind() == memory_kind::pageable && !refused.extension().is_extension()) return false;
  // Blocks that share pages free nothing until their neighbours go, so each try takes more.
  const std::size_t wanted = problem.bytes << std::min((effort_->failed_allocations - 1) / 2, 20);
  const auto take_from = [&](place_memory& memory) {
    const std::size_t before = memory.load();
    memory.lower_ceiling();
    evict_for(memory, std::min(wanted, memory.limit()));
    return memory.load() < before;
  };
  if (store_.index.press(problem.account)) return true;
  if (take_from(refused)) return true;
  for (place_memory& each : store_.accounts) {
    if (&each == &refused || each.load() == 0 || !each.place().is_device() ||
        store_.machine.location_of(each.place()) != store_.machine.location_of(refused.place()))
      continue;
    if (store_.index.press(each.account()) || take_from(each)) return true;
  }
  // A task that its budget has made exact already gets as many tries as any other.
  return become_exact(problem.account) || effort_->failed_allocations == 2;
}

/// Returns whether another try may succeed, once freed memory is unused and all pools are trimmed.
/// After the first failure nothing more than that is tried.
bool evictor::answer(const out_of_memory& problem) {
  store_.release_spares();
  if (effort_ == nullptr) return true;
  if (dynamic_cast<const over_budget*>(&problem) != nullptr) return false;
  if (effort_->failed_allocations++ == 0) return true;
  const auto* refused = dynamic_cast<const allocation_failure*>(&problem);
  try {
    return refused != nullptr && evict_after(*refused);
  } catch (const allocation_failure& at_host) {
    // Once the ceiling on pinned memory is lowered, the write-back goes to pageable memory.
    place_memory& memory = store_.accounts[at_host.account];
    if (memory.kind() != memory_kind::pinned) throw;
    memory.lower_ceiling();
    return true;
  }
}

bool evictor::make_room(place_memory& memory, std::size_t bytes) {
  if (effort_ != nullptr) {
    evict_for(memory, bytes);
  } else if (!memory.has_room(bytes)) {
    answer(shortage(memory.account(), bytes));
  }
  return !deferred_;
}

deferral evictor::clear_room(place_id place, std::size_t bytes) {
  store_.index.press(place.index());
  step_bytes_ = no_budget;
  return finding_memory([&] { return make_room(store_.accounts[place.index()], bytes); });
}

deferral evictor::evict_window(array_state& array, place_id place, const region& box) {
  store_.index.press(place.index());
  return finding_memory([&] {
    for (instance* each : movable_copies(array, box, place.index())) {
      if (each->memory.box != box) continue;
      evict(*each->whole, true);
      break;
    }
    return true;
  });
}

deferral evictor::set_budget(place_memory& memory, std::size_t bytes) {
  // Pageable memory at the host has nowhere to go.
  if (memory.account() == place_id::host().index() && memory.kind() != memory_kind::pinned)
    return {};
  memory.set_budget(bytes);
  step_bytes_ = no_budget;
  const deferral wait = finding_memory([&] { return make_room(memory, 0); });
  if (!wait) memory.reclaim();
  return wait;
}

}  // namespace placid::detail
