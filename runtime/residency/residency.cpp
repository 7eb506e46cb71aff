// Binds a step's requests to copies, and fetches what they read.
#include "residency/residency.hpp"

#include <unordered_set>

#include "coherence/row_holders.hpp"
#include "residency/managed_visits.hpp"

namespace placid::detail {

namespace {

/// How many of the first requests one transfer may serve: the boxes of one access, or a list of
/// like accesses that go on through one copy.
std::size_t count_fetched_together(std::span<const request> requests) {
  const request& first = requests.front();
  region so_far = first.cells;
  std::size_t count = 1;
  for (const request& next : requests.subspan(1)) {
    const bool is_alike = first.role == request_role::plain && next.role == first.role &&
                          next.has_cells && next.copy == first.copy && next.mode == first.mode;
    const bool is_beyond = extend_hull(so_far, next.cells);
    if (!next.continues_access && !(is_alike && is_beyond)) break;
    ++count;
  }
  return count;
}

}  // namespace

/// Whether its copy may have no more memory than its room.
bool residency::needs_exact_copy(const request& wanted) {
  if (wanted.is_window) return true;
  // The host has pageable memory to fall back on, so only a device's use of it need be exact.
  return evictor_.has_exact_accounts() &&
         (wanted.place != place_id::host() || wanted.user.is_device()) &&
         (evictor_.is_exact(store_.open(wanted).account()) ||
          (wanted.place == place_id::managed() && evictor_.is_exact(wanted.user.index())));
}

void residency::touch(instance& copy, const request& wanted) {
  wanted.for_each_backed(
      [&](const region& each) { store_.index.touch(copy, each, wanted.writes()); });
}

/// Protects from eviction the copies that the steps already have. Otherwise room for one request
/// could be made by evicting the next one's copy, in every step of a loop.
void residency::keep_present_copies(std::span<const step> steps) {
  for (const step& within : steps) {
    for (const request& each : within.requests) {
      if (!each.has_cells || each.is_token || each.is_extra()) continue;
      if (instance* found = binder_.find(each, needs_exact_copy(each))) touch(*found, each);
    }
  }
}

/// Null if the work is deferred.
instance* residency::bind(const request& wanted, const step& of) {
  const bool is_exact = needs_exact_copy(wanted);
  instance* copy = binder_.find(wanted, is_exact);
  if (copy == nullptr) {
    if (wanted.owners == nullptr && !wanted.array->has_grown) {
      place_memory& memory = store_.open(wanted);
      if (store_.index.is_pressed(memory.account()) &&
          paged_copy(*wanted.array, memory.account()) == nullptr &&
          !evictor_.make_room(memory, round_up(wanted.bytes_of_room(), block_alignment)))
        return nullptr;
    }
    copy = &binder_.make(wanted, is_exact, of.priority);
  } else if (const bool is_message = of.forms != nullptr && of.forms->is_message;
             (is_message || of.fetches_for == transfer_reason::acquire) && !is_exact &&
             !wanted.is_packed) {
    copy = &avoid_old_readers(store_, wanted, *copy, is_message);
  }
  if (wanted.is_packed && !is_packed_in(wanted, *copy)) [[unlikely]] {
    touch(*copy, wanted);
    copy = &make_packed(store_, wanted, *copy, of.priority);
  }
  copy->is_reserved = wanted.mode == access_mode::scratch;
  touch(*copy, wanted);
  return copy;
}

/// Returns false if the work is deferred.
bool residency::bind_requests(step& next) {
  executor_.devices().open(next.processor);
  const std::uint64_t additions = store_.additions();
  evictor_.set_step_bytes(next.bytes());
  for (request& each : next.requests) {
    if (each.is_empty) continue;
    if (each.array == nullptr) {
      lease_scratch(next);
    } else if (each.is_token) {
      each.copy = each.array->copies.front().get();
    } else {
      each.copy = bind(each, next);
      if (each.copy == nullptr) return false;
      if (each.copy->kind == memory_kind::managed)
        bring_managed(store_, each, evictor_.is_exact(each.user.index()));
      if (each.wraps != wrap_counts{}) each.copy = &ghost_of(*each.array, *each.copy, each.wraps);
    }
  }
  next.waits_for_memory |= store_.additions() != additions;
  return true;
}

void residency::fetch_requests(step& next, std::uint64_t removals) {
  graph_.set_paced(store_.index.has_pressure() && !next.has_windows());
  const serial_number before = graph_.last_serial();
  const bool is_long = next.bytes() >= small_kernel_bytes;
  for (std::span<const request> rest = next.requests; !rest.empty();) {
    const request& each = rest.front();
    wanted_.clear();
    for (const request& box : rest.first(count_fetched_together(rest)))
      wanted_.push_back({box.copy, box.cells, box.rows()});
    rest = rest.subspan(wanted_.size());
    if (store_.removals() != removals || !each.uses_cells() ||
        !(each.fetches() || graph_.mode() == planning::rehearsal))
      continue;
    binder_.fetch(
        *each.array, wanted_, next.priority,
        {each.mode == access_mode::write ? transfer_reason::kept : next.fetches_for,
         each.margin != reach::none ? &next.piece : nullptr, each.bytes, is_long, each.is_window});
  }
  wanted_.clear();
  next.waits_for_memory |= graph_.last_serial() != before;
}

/// The steady state of most programs: every array is undivided, and has one copy of all of it
/// where it is wanted, which is valid if its values are needed.
bool residency::bind_resident(step& next) {
  if (executor_.failures().any_spoiled() || store_.index.has_pressure() ||
      graph_.mode() == planning::rehearsal) [[unlikely]]
    return false;
  store_.index.begin();
  bool is_all_whole = true;
  for (request& each : next.requests) {
    const cell* all =
        each.has_cells && each.space == nullptr ? each.array->cells().uniform() : nullptr;
    if (all == nullptr) return false;
    const replica* found = nullptr;
    for (const replica& held : all->replicas) {
      if (held.copy->place == each.place && std::exchange(found, &held) != nullptr) return false;
    }
    if (found == nullptr || (each.fetches() && !found->valid)) return false;
    instance& copy = *found->copy;
    if (copy.pages || !copy.space.is_invalid() || copy.kind == memory_kind::managed ||
        !store_.can_use(copy, each.user) || (each.is_packed && !is_packed_in(each, copy)))
      return false;
    copy.last_use = store_.index.tick();
    each.copy = &copy;
    is_all_whole &= each.is_whole;
  }
  next.cuts_no_map = is_all_whole;
  return true;
}

/// Allocates the step's scratch, apart from what an earlier call for this step has allocated.
void residency::lease_scratch(step& next) {
  scratch_.reserve(next.requests.size());  // requests point into it
  std::size_t leased = 0;
  for (request& each : next.requests) {
    if (each.array != nullptr || each.is_empty || leased++ < scratch_.size()) continue;
    const layout cells = dense_layout_of(each.cells, {0, 1, 2, 3}, each.bytes / volume(each.cells));
    scratch_.push_back({store_.allocate(each, store_.open(each), cells), each.bytes});
    each.copy = &scratch_.back().copy;
  }
}

void residency::release_scratch() {
  for (auto& [copy, bytes] : scratch_) {
    store_.accounts[copy.account].release({std::move(copy.pooled), std::move(copy.earlier_users)},
                                          bytes);
  }
  scratch_.clear();
}

void residency::note_scratch_user() {
  for (scratch_space& each : scratch_) {
    for (const op_ref& user : each.copy.earlier_users) graph_.order_after(user);
    each.copy.earlier_users.assign(1, graph_.current());
  }
}

deferral residency::prepare(step& next) {
  next.waits_for_memory = next.cuts_no_map = false;
  if (next.only_notes()) return {};
  return executor_.devices().is_ready(next.processor) && bind_resident(next)
             ? deferral()
             : prepare_together({&next, 1});
}

deferral residency::prepare_together(std::span<step> steps) {
  scope_exit undo([this] { release_scratch(); });
  const deferral wait = evictor_.finding_memory([&] {
    if (store_.index.has_pressure()) keep_present_copies(steps);
    // A copy made for one request may absorb that of an earlier one.
    const std::uint64_t additions = store_.additions();
    const std::uint64_t removals = store_.removals();
    if (!std::ranges::all_of(steps, [this](step& each) { return bind_requests(each); }) ||
        store_.additions() != additions || store_.removals() != removals)
      return false;
    // So may one that a fetch or a write-back makes at the host.
    for (step& each : steps) fetch_requests(each, removals);
    if (store_.removals() == removals) evictor_.clean_next_victims();
    return store_.removals() == removals;
  });
  if (!wait) undo.dismiss();
  return wait;
}

deferral residency::write_back(array_state& array, transfer_reason reason) {
  return evictor_.finding_memory([&] {
    binder_.fetch(array, *array.adopted, array.shape.bounds, 0, {reason});
    return true;
  });
}

bool residency::forget_other_copies(array_state& array) {
  const failure_log& failures = executor_.failures();
  bool has_all = true;
  array.cells().inspect(array.shape.bounds, [&](cell& each, const region& part) {
    if (failures.any_spoiled()) drop_failed_copies(array, each, failures);
    const auto has_every_row = [&] {
      row_holders holders(array, each, part);
      return holders.in(array.adopted).valid == holders.all();
    };
    if (each.in(array.adopted).valid || (each.scattered && has_every_row())) {
      // Other rows of the box may have been written since it was lost.
      const serial_number lost_by = each.lost_by;
      each.invalidate();
      each.lost_by = lost_by;
      each.in(array.adopted).valid = true;
    } else {
      has_all &= each.lost_by != 0;
    }
  });

  return has_all;
}

void residency::keep_only(const step& bound) {
  array_state& array = *bound.requests.front().array;
  std::unordered_set<const instance*> kept{array.adopted};
  for (const request& each : bound.requests) kept.insert(each.copy);
  std::vector<instance*> others;
  for (const std::unique_ptr<instance>& each : array.copies) {
    if (!each->is_ghost() && !kept.contains(each.get())) others.push_back(each.get());
  }
  for (instance* each : others) store_.release(array, *each);
}

std::vector<place_counters> residency::counters() {
  std::vector<place_counters> places;
  for (const place_memory& each : store_.accounts) {
    const std::size_t account = each.account();
    places.push_back({.in_use = each.occupied().in_use,
                      .peak = each.occupied().peak,
                      .held = each.held(),
                      .pinned = each.kind() == memory_kind::pinned ? each.in_use() : 0,
                      .evictions = evictor_.evictions(account),
                      .received = store_.transfers.received(account),
                      .extension = each.extension()});
  }
  places[place_id::host().index()].held += store_.accounts.pageable().held();
  return places;
}

}  // namespace placid::detail
