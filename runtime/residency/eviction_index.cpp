// Keeps the rankings up to date with uses, past and announced.
#include "residency/eviction_index.hpp"

#include <algorithm>

namespace placid::detail {

namespace {

/// The most evictions that one array remembers. Windows that are never used again would otherwise
/// be remembered for ever.
constexpr std::size_t most_remembered = std::size_t{1} << 16;

}  // namespace

std::vector<evictable*> parts_in(const instance& copy, byte_range bytes) {
  std::vector<evictable*> found;
  auto each = copy.parts.upper_bound(bytes.begin);
  if (each != copy.parts.begin() && std::prev(each)->second->span.end > bytes.begin) --each;
  for (; each != copy.parts.end() && each->first < bytes.end; ++each) found.push_back(each->second);
  return found;
}

eviction_order& eviction_index::order_of(std::size_t account) {
  if (orders_.size() <= account) orders_.resize(account + 1);
  return orders_[account];
}

void eviction_index::relax() {
  std::erase_if(pressed_, [this](std::size_t account) { return orders_[account].relax(now_); });
}

bool eviction_index::press(std::size_t account) {
  eviction_order& order = order_of(account);
  order.note_shortage(now_);
  if (order.is_pressed()) return false;
  order.press(now_, [this](const evictable& each) { return next_use(each, now_.position); });
  pressed_.push_back(account);
  return true;
}

std::uint64_t eviction_index::next_use(const evictable& which, std::uint64_t from) {
  const auto uses = upcoming_.find(which.array);
  return uses != upcoming_.end() ? uses->second.first_of(which.copy->place, which.cells, from) : 0;
}

evictable& eviction_index::add(array_state& array, instance& copy, std::size_t account,
                               evictable::form kind, byte_range span, const region& cells) {
  evictable made{&array, &copy, account, kind, span, cells};
  // A copy at the host might only hold evicted cells or relay a transfer, so it is not protected.
  const bool is_at_host = copy.place == place_id::host() && kind != evictable::form::visit;
  copy.last_use = made.last_use = now_.tick - (is_at_host ? 1 : 0);
  if (const auto before = array.evicted.extract({account, cells.lo}))
    made.interval = now_.tick - before.mapped();
  if (is_pressed(account)) made.next_use = next_use(made, now_.position + 1);
  evictable& added = order_of(account).add(made);
  (kind == evictable::form::block ? copy.whole : copy.parts[span.begin]) = &added;
  return added;
}

void eviction_index::remove(evictable& gone) {
  if (gone.kind == evictable::form::block) {
    gone.copy->whole = nullptr;
  } else {
    gone.copy->parts.erase(gone.span.begin);
  }
  orders_[gone.account].remove(gone);
}

void eviction_index::remember(const evictable& evicted) {
  auto& history = evicted.array->evicted;
  if (history.size() >= most_remembered) history.clear();
  history[{evicted.account, evicted.cells.lo}] = evicted.last_use;
}

template <class Action>
void eviction_index::for_each_ranked(const instance& copy, const region& cells, Action action) {
  if (copy.whole != nullptr && is_pressed(copy.whole->account)) action(*copy.whole);
  if (copy.parts.empty() || !overlap(cells, copy.memory.box)) return;
  for (evictable* each :
       parts_in(copy, copy.memory.span_of(intersection(cells, copy.memory.box)))) {
    if (is_pressed(each->account)) action(*each);
  }
}

template <class Action>
void eviction_index::for_each_ranked(const request& wanted, Action action) {
  const region cells = intersection(wanted.cells, wanted.array->shape.bounds);
  if (is_empty(cells)) return;
  wanted.array->cells().inspect(cells, [&](const cell& held, const region& part) {
    for (const replica& found : held.replicas) {
      if (found.copy->place == wanted.place) for_each_ranked(*found.copy, part, action);
    }
  });
}

void eviction_index::move_to(array_state& array, instance& copy) {
  if (copy.whole != nullptr) copy.whole->array = &array;
  for (const auto& [begin, each] : copy.parts) each->array = &array;
  for_each_ranked(copy, copy.memory.box, [&](evictable& each) {
    orders_[each.account].set_next_use(each, next_use(each, now_.position));
  });
}

void eviction_index::touch_evictables(instance& copy, const region& room, bool writes) {
  for_each_ranked(copy, room, [&](evictable& each) {
    orders_[each.account].touch(each, now_, next_use(each, now_.position + 1), writes);
  });
}

void eviction_index::announce(const request& wanted) {
  if (!wanted.has_cells || wanted.is_token) return;
  upcoming_uses& uses =
      upcoming_.try_emplace(wanted.array, wanted.array->shape.bounds).first->second;
  uses.add(now_.horizon, wanted.place, wanted.cells);
  for_each_ranked(wanted, [&](evictable& each) {
    if (each.next_use < now_.position) orders_[each.account].set_next_use(each, now_.horizon);
  });
}

void eviction_index::retract(const request& wanted) {
  if (!wanted.has_cells || wanted.is_token) return;
  const auto uses = upcoming_.find(wanted.array);
  uses->second.remove_first();
  if (uses->second.empty()) upcoming_.erase(uses);
  // A neighbour that only shares a halo with the request was not touched.
  for_each_ranked(wanted, [&](evictable& each) {
    if (each.next_use == now_.position)
      orders_[each.account].set_next_use(each, next_use(each, now_.position + 1));
  });
}

}  // namespace placid::detail
