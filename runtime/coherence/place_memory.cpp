// Allocation that respects limits, and the work still queued on freed memory.
#include "coherence/place_memory.hpp"

#include <algorithm>
#include <placid/error.hpp>

#include "base/arithmetic.hpp"
#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "driver/scopes.hpp"
#include "places/raw_memory.hpp"

namespace placid::detail {

namespace {

/// How many retired entries one allocation looks at.
constexpr std::size_t search_limit = 64;
/// Blocks are reused early only once this much is waiting, in at least this many suitable blocks:
/// as many as a device runs tasks side by side.
constexpr std::size_t reuse_bytes = 16 * mib;
constexpr std::size_t reuse_choices = 4;
/// Taking new memory while this much is waiting, in this many pieces, holds submission back.
constexpr std::size_t congested_bytes = 64 * mib;
constexpr std::size_t congested_entries = 8;

std::size_t counted(std::size_t bytes) {
  return round_up(bytes, block_alignment);
}

}  // namespace

place_memory::place_memory(const topology& machine, task_graph& graph, std::size_t account,
                           place_id place, memory_kind kind, data_place extension)
    : machine_(machine),
      graph_(graph),
      account_(account),
      place_(place),
      kind_(kind),
      extension_(std::move(extension)),
      pool_(machine, place, kind),
      ceiling_(first_ceiling()) {
  if (!extension_.is_extension()) return;
  source_ = {extension_, [this](std::size_t bytes) { return extension_.allocate(bytes); },
             [this](void* memory, std::size_t bytes) { extension_.deallocate(memory, bytes); }};
}

place_memory::~place_memory() {
  for (retired& entry : kept_) end_retired(entry);
  for (retired& entry : retired_) end_retired(entry);
  free_idle_plain();
}

/// The memory left to other libraries when the place is full. A small simulated device has none.
std::size_t place_memory::margin() const {
  return round_down(machine_.capacity(place_) / 128, 32 * mib);
}

std::size_t place_memory::first_ceiling() const {
  if (extension_.is_extension()) return no_budget;
  const std::size_t capacity = machine_.capacity(place_);
  if (kind_ == memory_kind::pinned) return machine_.pinnable();
  return place_.is_device() ? capacity - 2 * margin() : no_budget;
}

void place_memory::recount(std::size_t before, std::size_t after) {
  in_use_ += after - before;
  occupied_->in_use += after - before;
  occupied_->peak = std::max(occupied_->peak, occupied_->in_use);
  if (operation_timer* seen_by = graph_.observed_by())
    seen_by->note_memory(place_.processor(), name(), occupied_->in_use);
}

void place_memory::require_room(std::size_t bytes) const {
  if (!has_room(bytes)) throw shortage(account_, bytes);
}

/// How far held() would be above the limit, in pages.
std::size_t place_memory::excess(std::size_t added) const {
  const std::size_t wanted = round_down(held() + added, page());
  return wanted > limit() ? round_down(wanted - limit(), page()) : 0;
}

void place_memory::shed(std::size_t added) {
  pool_.trim(pool_.idle() - std::min(pool_.idle(), excess(added)));
  if (excess(added) > 0) free_idle_plain();
}

/// Frees what it can, before `bytes` more are taken from the driver.
void place_memory::clear_space(std::size_t bytes) {
  if (!retired_.empty()) graph_.poll_lanes();
  reclaim_some(search_limit);
  // No idle block fitted. Up to the peak use is kept, for programs that alternate between sizes.
  // Freeing a plain allocation waits for every kernel, so twice as much of those is kept.
  pool_.trim(occupied_->peak * (machine_.allocates_plainly(kind_) ? 2 : 1));
  shed(bytes);
  if (excess(bytes) > 0 && !retired_.empty()) throw frees_pending(account_);
  if (retired_.size() >= congested_entries && retired_bytes_ >= congested_bytes)
    graph_.note_congestion();
}

template <class Action>
auto place_memory::from_driver(std::size_t bytes, Action action) {
  clear_space(bytes);
  try {
    return action();
  } catch (const out_of_memory& problem) {
    free_idle_plain();
    throw allocation_failure(problem.what(), account_, bytes);
  }
}

block place_memory::take_outside(std::size_t bytes) {
  const auto failure = [&] {
    return concat(extension_.is_extension() ? "" : "the allocator of ", source_.place.to_string(),
                  " could not allocate ", size_text(bytes));
  };
  void* address = nullptr;
  try {
    address = source_.allocate(bytes);
  } catch (const device_error&) {
    throw;
  } catch (const std::exception& problem) {
    throw out_of_memory(concat(failure(), ": ", problem.what()));
  }
  if (address == nullptr) throw out_of_memory(failure());
  held_ += bytes;
  return {static_cast<std::byte*>(address), bytes, nullptr, block_origin::outside};
}

block place_memory::take_plain(std::size_t bytes) {
  if (!retired_.empty()) graph_.poll_lanes();
  reclaim_some(search_limit);
  const auto idle = idle_plain_.lower_bound(bytes);
  if (idle != idle_plain_.end() && idle->first / 2 <= bytes)
    return std::move(idle_plain_.extract(idle).mapped());
  void* address = from_driver(bytes, [&] { return allocate_raw(machine_, place_, bytes, {}); });
  held_ += bytes;
  return {static_cast<std::byte*>(address), bytes, nullptr, block_origin::plain};
}

void place_memory::free_idle_plain() {
  for (const auto& [bytes, idle] : std::exchange(idle_plain_, {})) {
    held_ -= bytes;
    try {
      deallocate_raw(machine_, place_, idle.data, {});
    } catch (const error&) {  // NOLINT(bugprone-empty-catch)
      // Only a faulted device refuses, and that is reported by every wait.
    }
  }
}

void place_memory::give_back(block freed) {
  if (freed.origin == block_origin::plain) return void(idle_plain_.emplace(freed.size, freed));
  if (freed.own || freed.origin == block_origin::outside) held_ -= freed.size;
  if (freed.origin == block_origin::pool) return pool_.give_back(std::move(freed));
  try {
    source_.deallocate(freed.data, freed.size);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The memory is no longer the runtime's either way.
  }
}

void place_memory::release_kept() {
  for (retired& entry : std::exchange(kept_, {})) add_retired(std::move(entry));
}

void place_memory::add_retired(retired entry) {
  if (graph_.mode() == planning::capture) return kept_.push_back(std::move(entry));
  if (entry.held.users.empty()) return end_retired(entry);
  retired_bytes_ += entry.bytes;
  retired_.push_back(std::move(entry));
}

void place_memory::end_retired(retired& entry) {
  if (entry.held.bytes) return give_back(std::move(entry.held.bytes));
  for (const byte_range& each : entry.mappings) entry.pages->unmap(each);
  held_ -= entry.bytes;
}

void place_memory::reclaim_some(std::size_t most) {
  for (std::size_t left = std::min(most, retired_.size()); left > 0; --left) {
    retired entry = std::move(retired_.front());
    retired_.pop_front();
    std::vector<op_ref>& users = entry.held.users;
    while (!users.empty() && users.back().is_finished()) users.pop_back();
    if (!users.empty()) {
      retired_.push_back(std::move(entry));
      continue;
    }
    retired_bytes_ -= entry.bytes;
    end_retired(entry);
    if (!entry.is_owed) continue;
    --owed_;
    if (!machine_.allocates_plainly(kind_)) pool_.trim(0);
  }
}

place_memory::lease place_memory::take_retired(const block_need& need, std::size_t least_choices) {
  if (graph_.mode() == planning::capture) return {};  // a graph cannot wait for their users
  const auto age = [](const retired& entry) { return entry.held.users.back().serial; };
  const auto end = retired_.begin() + std::min<std::ptrdiff_t>(search_limit, std::ssize(retired_));
  auto oldest = end;
  std::size_t choices = 0;
  for (auto each = retired_.begin(); each != end; ++each) {
    if (!pool_.suits(each->held.bytes, need)) continue;
    if (choices++ == 0 || age(*each) < age(*oldest)) oldest = each;
  }
  if (choices < least_choices) return {};
  lease taken = std::move(oldest->held);
  retired_bytes_ -= oldest->bytes;
  owed_ -= oldest->is_owed ? 1 : 0;
  retired_.erase(oldest);
  return taken;
}

block place_memory::take_idle(const block_need& need) {
  block found = pool_.take(need);
  if (found.own) held_ += found.size;
  return found;
}

place_memory::lease place_memory::find_block(const block_need& need) {
  reclaim_some(2);
  lease found{take_idle(need), {}};
  if (!found.bytes && !retired_.empty()) {
    graph_.poll_lanes();
    reclaim_some(search_limit);
    found.bytes = take_idle(need);
  }
  const std::size_t pages = round_up(need.bytes, page());
  const bool is_full = excess(pages) > pool_.idle();
  if (!found.bytes && (is_full || retired_bytes_ >= reuse_bytes))
    found = take_retired(need, is_full ? 1 : reuse_choices);
  if (found.bytes) return found;
  try {
    found.bytes = from_driver(pages, [&] { return pool_.make(need); });
    if (found.bytes.own) held_ += found.bytes.size;
  } catch (const allocation_failure&) {
    found = take_retired(need, 1);
    if (!found.bytes) throw;
  }
  return found;
}

place_memory::lease place_memory::allocate(std::size_t bytes, bool is_resizable, bool is_plain) {
  bytes = counted(bytes);
  require_room(bytes);
  const bool is_short = budget_ != no_budget || failed_at_ || held() > limit() / 2;
  lease found;
  if (is_plain && place_.is_device() && !extension_.is_extension()) {
    found.bytes = take_plain(bytes);
  } else if (is_outside()) {
    found.bytes = from_driver(bytes, [&] { return take_outside(bytes); });
  } else {
    found = find_block({bytes, is_resizable, is_short});
  }
  recount(0, bytes);
  return found;
}

void place_memory::release(lease freed, std::size_t bytes) {
  recount(counted(bytes), 0);
  const std::size_t size = freed.bytes.size;
  add_retired({std::move(freed), size});
}

void place_memory::map(page_range& pages, byte_range wanted) {
  if (pages.is_leaving(wanted)) {
    graph_.poll_lanes();
    reclaim_some(retired_.size());
    if (pages.is_leaving(wanted)) throw frees_pending(account_);
  }
  const std::size_t before = pages.backed_bytes();
  const scope_exit tally([&] { held_ += pages.backed_bytes() - before; });
  from_driver(pages.missing_bytes(wanted), [&] { pages.back(wanted, place_); });
}

bool place_memory::can_grow(const block& held, std::size_t bytes) {
  return bytes <= (held.is_resizable() ? held.own->size() : held.size);
}

void place_memory::grow(block& held, std::size_t from, std::size_t to) {
  if (counted(to) <= counted(from)) return;
  require_room(counted(to) - counted(from));
  if (to > held.size) {
    const scope_exit measure([&] { held.size = held.own->backed_bytes(); });
    map(*held.own, {held.size, to});
  }
  recount(counted(from), counted(to));
}

std::size_t place_memory::shrink(block& held, std::size_t from, std::size_t to,
                                 std::vector<op_ref> users) {
  if (!held.is_resizable() && held.size > page()) return from;
  recount(counted(from), counted(to));
  if (!held.own) return to;
  std::vector<byte_range> cut = held.own->mappings_in({to, held.size});
  std::erase_if(cut, [&](const byte_range& each) { return each.begin < to; });
  for (const byte_range& each : cut) held.own->mark_leaving(each);
  const std::size_t bytes = held.size - held.own->backed_bytes();
  held.size -= bytes;
  if (bytes > 0) add_retired({{{}, std::move(users)}, bytes, held.own, std::move(cut)});
  return to;
}

void place_memory::back(page_range& pages, byte_range wanted) {
  const std::size_t missing = pages.missing_bytes(wanted);
  if (missing == 0) return;
  require_room(missing);
  const std::size_t before = pages.backed_bytes();
  const scope_exit tally([&] { recount(before, pages.backed_bytes()); });
  map(pages, wanted);
}

void place_memory::retire(std::shared_ptr<page_range> pages, std::vector<byte_range> mappings,
                          std::vector<op_ref> users) {
  const std::size_t before = pages->backed_bytes();
  for (const byte_range& each : mappings) pages->mark_leaving(each);
  const std::size_t bytes = before - pages->backed_bytes();
  recount(bytes, 0);
  add_retired({{{}, std::move(users)}, bytes, std::move(pages), std::move(mappings)});
}

std::optional<std::size_t> place_memory::free_on_gpu() const {
  const context_scope scope = machine_.enter(place_);
  std::size_t bytes = 0;
  if (machine_.gpu_driver()->free_memory(&bytes) != result::success) return {};
  return bytes;
}

/// Allocating managed pages never fails: on a full GPU they thrash, or their kernel faults. So this
/// asks how much is free. Visitors that have yet to arrive inflate the answer, so the lowest is
/// kept.
void place_memory::check_managed_room(std::size_t bytes) {
  const std::optional<std::size_t> unused = free_on_gpu();
  if (!unused) return;
  const std::size_t available = *unused + held();
  const std::size_t most = available - std::min(available, margin());
  if (available < failed_at_.value_or(no_budget) && most < ceiling_) {
    ceiling_ = most;
    failed_at_ = available;
    require_room(bytes);
  }
  if (load() + bytes <= available) return;
  throw allocation_failure(
      concat("there is no room for ", size_text(bytes), " of managed memory at ", place_.name(),
             ", where ", size_text(*unused), " are free"),
      account_, bytes);
}

void place_memory::admit_visitor(std::size_t bytes) {
  require_room(bytes);
  if (divide_up(visiting_ + bytes, page()) > divide_up(visiting_, page()))
    check_managed_room(bytes);
  clear_space(bytes);
  visiting_ += bytes;
  held_ += bytes;
}

void place_memory::dismiss_visitor(std::size_t bytes, std::vector<op_ref> users) {
  visiting_ -= bytes;
  add_retired({{{}, std::move(users)}, bytes});
}

void place_memory::lower_ceiling() {
  ceiling_ = load() - std::min(load(), margin());
  failed_at_ = held();
}

void place_memory::review_ceiling() {
  if (!failed_at_) return;
  std::size_t available = 0;
  if (place_.is_device() && !is_outside()) {
    const std::optional<std::size_t> unused = free_on_gpu();
    if (!unused) return;
    available = *unused + held() - visiting_;  // they may not have arrived
    if (available <= *failed_at_ + margin()) return;
    ceiling_ += available - *failed_at_;
    failed_at_ = available;
  }
  // Only a GPU reports its free memory. Other accounts reset the ceiling, and may fail again.
  const std::size_t first = first_ceiling();
  if (available != 0 && ceiling_ < first) return;
  ceiling_ = first;
  failed_at_.reset();
}

void place_memory::reclaim() {
  reclaim_some(retired_.size());
  shed(0);
}

void place_memory::trim(bool may_block) {
  reclaim_some(retired_.size());
  for (retired& entry : retired_) entry.is_owed = true;
  owed_ = retired_.size();
  if (may_block || !machine_.allocates_plainly(kind_)) pool_.trim(0);
  if (may_block) free_idle_plain();
}

void place_memory::order_after_retired() {
  for (const retired& entry : retired_) {
    for (const op_ref& user : entry.held.users) graph_.order_after(user);
  }
}

}  // namespace placid::detail
