// Allocation that respects limits, and the work still queued on freed memory.
#include "coherence/place_memory.hpp"

#include <algorithm>
#include <placid/error.hpp>

#include "base/arithmetic.hpp"
#include "base/scope_exit.hpp"
#include "base/text.hpp"

namespace placid::detail {

namespace {

/// Blocks are reused early only once this much is waiting, in at least this many suitable blocks:
/// as many as a device runs tasks side by side.
constexpr std::size_t reuse_bytes = 16 * mib;
constexpr std::size_t reuse_choices = 4;
/// Taking new memory while this much is waiting, in this many pieces, makes the submitter wait.
constexpr std::size_t congested_bytes = 64 * mib;
constexpr std::size_t congested_entries = 8;

}  // namespace

place_memory::place_memory(const topology& machine, task_graph& graph, std::size_t account,
                           place_id place, memory_kind kind, data_place extension)
    : machine_(machine),
      graph_(graph),
      account_(account),
      place_(place),
      kind_(kind),
      extension_(std::move(extension)),
      limits_(machine, place, kind, extension_.is_extension()),
      pool_(machine, place, kind),
      plain_(machine, place) {
  if (extension_.is_extension()) outside_.use(extension_);
}

place_memory::~place_memory() {
  for (retired_memory& entry : kept_) end_retired(entry);
  for (retired_memory& entry : retired_) end_retired(entry);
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

/// How far held() would be above the limit with `added` more bytes, rounded down to whole pages.
std::size_t place_memory::excess(std::size_t added) const {
  const std::size_t wanted = round_down(held() + added, page());
  return wanted > limit() ? round_down(wanted - limit(), page()) : 0;
}

/// Frees idle memory, so that `added` more bytes would not take held() above the limit.
void place_memory::shed(std::size_t added) {
  pool_.trim(pool_.idle() - std::min(pool_.idle(), excess(added)));
  if (excess(added) > 0) plain_.free_idle();
}

/// Frees what it can, before `bytes` more are taken from the driver.
void place_memory::clear_space(std::size_t bytes) {
  poll_and_reclaim();
  // No idle block fitted. Up to the peak use is kept, for programs that alternate between sizes.
  // Freeing a plain allocation waits for every kernel, so twice as much of those is kept.
  pool_.trim(occupied_->peak * (machine_.allocates_plainly(kind_) ? 2 : 1));
  shed(bytes);
  if (excess(bytes) > 0 && !retired_.empty()) throw frees_pending(account_);
  if (retired_.size() >= congested_entries && retired_.bytes() >= congested_bytes)
    graph_.note_congestion();
}

/// Calls action(), which takes this many new bytes, after making space for them.
template <class Action>
auto place_memory::from_driver(std::size_t bytes, Action action) {
  clear_space(bytes);
  try {
    return action();
  } catch (const out_of_memory& problem) {
    plain_.free_idle();
    throw allocation_failure(problem.what(), account_, bytes);
  }
}

block place_memory::take_plain(std::size_t bytes) {
  poll_and_reclaim();
  if (block idle = plain_.take(bytes)) return idle;
  return from_driver(bytes, [&] { return plain_.make(bytes); });
}

void place_memory::give_back(block freed) {
  if (freed.origin == block_origin::plain) return plain_.give_back(freed);
  if (freed.origin == block_origin::outside) return outside_.give_back(freed);
  if (freed.own) paged_bytes_ -= freed.size;
  pool_.give_back(std::move(freed));
}

void place_memory::release_kept() {
  for (retired_memory& entry : std::exchange(kept_, {})) add_retired(std::move(entry));
}

void place_memory::add_retired(retired_memory entry) {
  if (graph_.mode() == planning::capture) return kept_.push_back(std::move(entry));
  if (entry.held.users.empty()) return end_retired(entry);
  retired_.add(std::move(entry));
}

void place_memory::end_retired(retired_memory& entry) {
  if (entry.held.bytes) return give_back(std::move(entry.held.bytes));
  for (const byte_range& each : entry.mappings) entry.pages->unmap(each);
  paged_bytes_ -= entry.bytes;
}

void place_memory::reclaim_some(std::size_t most) {
  retired_.remove_finished(most, [this](retired_memory& entry) {
    end_retired(entry);
    if (entry.is_owed && !machine_.allocates_plainly(kind_)) pool_.trim(0);
  });
}

void place_memory::poll_and_reclaim() {
  if (retired_.empty()) return;
  graph_.poll_lanes();
  reclaim_some(retired_queue::search_limit);
}

block_lease place_memory::take_retired(const block_need& need, std::size_t least_choices) {
  if (graph_.mode() == planning::capture) return {};  // a graph cannot wait for their users
  return retired_.take_oldest(least_choices,
                              [&](const block& each) { return pool_.suits(each, need); });
}

block place_memory::take_idle(const block_need& need) {
  block found = pool_.take(need);
  if (found.own) paged_bytes_ += found.size;
  return found;
}

block_lease place_memory::find_block(const block_need& need) {
  reclaim_some(2);
  block_lease found{take_idle(need), {}};
  if (!found.bytes && !retired_.empty()) {
    poll_and_reclaim();
    found.bytes = take_idle(need);
  }
  const std::size_t pages = round_up(need.bytes, page());
  const bool is_full = excess(pages) > pool_.idle();
  if (!found.bytes && (is_full || retired_.bytes() >= reuse_bytes))
    found = take_retired(need, is_full ? 1 : reuse_choices);
  if (found.bytes) return found;
  try {
    found.bytes = from_driver(pages, [&] { return pool_.make(need); });
    if (found.bytes.own) paged_bytes_ += found.bytes.size;
  } catch (const allocation_failure&) {
    found = take_retired(need, 1);
    if (!found.bytes) throw;
  }
  return found;
}

block_lease place_memory::allocate(std::size_t bytes, bool is_resizable, bool is_plain) {
  bytes = counted(bytes);
  require_room(bytes);
  const bool is_short =
      budget() != no_budget || limits_.is_ceiling_lowered() || held() > limit() / 2;
  block_lease found;
  if (is_plain && place_.is_device() && !extension_.is_extension()) {
    found.bytes = take_plain(bytes);
  } else if (is_outside()) {
    found.bytes = from_driver(bytes, [&] { return outside_.make(bytes); });
  } else {
    found = find_block({bytes, is_resizable, is_short});
  }
  recount(0, bytes);
  return found;
}

void place_memory::release(block_lease freed, std::size_t bytes) {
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
  const scope_exit tally([&] { paged_bytes_ += pages.backed_bytes() - before; });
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

/// Allocating managed pages never fails: on a full GPU they thrash, or their kernel faults. So this
/// asks how much is free. Visitors that have yet to arrive inflate the answer, so the lowest is
/// kept.
void place_memory::check_managed_room(std::size_t bytes) {
  const std::optional<std::size_t> unused = limits_.free_on_gpu();
  if (!unused) return;
  const std::size_t available = *unused + held();
  if (limits_.lower_ceiling_to_fit(available)) require_room(bytes);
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
  paged_bytes_ += bytes;
}

void place_memory::dismiss_visitor(std::size_t bytes, std::vector<op_ref> users) {
  visiting_ -= bytes;
  add_retired({{{}, std::move(users)}, bytes});
}

/// Only a GPU reports its free memory. Other accounts reset the ceiling, and may fail again.
void place_memory::review_ceiling() {
  if (!limits_.is_ceiling_lowered()) return;
  if (!place_.is_device() || is_outside()) return limits_.reset_ceiling();
  limits_.follow_gpu(held() - visiting_);  // visitors may not have arrived
}

void place_memory::reclaim() {
  reclaim_some(retired_.size());
  shed(0);
}

void place_memory::trim(bool may_block) {
  reclaim_some(retired_.size());
  retired_.mark_all_owed();
  if (may_block || !machine_.allocates_plainly(kind_)) pool_.trim(0);
  if (may_block) plain_.free_idle();
}

void place_memory::order_after_retired() {
  for (const retired_memory& entry : retired_) {
    for (const op_ref& user : entry.held.users) graph_.order_after(user);
  }
}

}  // namespace placid::detail
