// Predicts when each evictable is next needed, and chooses the latest.
#include "residency/eviction_order.hpp"

#include <algorithm>

namespace placid::detail {

namespace {

/// Whatever the pending queue does not show is needed after all that it does.
constexpr std::uint64_t beyond_window = std::uint64_t{1} << 60;

bool can_go(const evictable& each, const moment& now) {
  return each.last_use != now.tick &&
         (each.copy->guards == 0 || each.kind == evictable::form::visit);
}

std::uint64_t distance_to(const evictable& each, const moment& now) {
  return (each.next_use >= now.position ? each.next_use : now.horizon) - now.position;
}

need_order::key_type key_of(const evictable& each) {
  const std::uint64_t when =
      each.next_use != 0 ? each.next_use : beyond_window + each.last_use + each.interval;
  return {2 * when + (each.was_written ? 0 : 1), each.number};
}

}  // namespace

/// In a sweep, what was just used is needed latest, so the hint spares the search.
void eviction_order::enter(evictable& each) {
  each.rank = by_need_.emplace_hint(by_need_.end(), key_of(each), &each);
  note_new_rank(each);
}

/// Unless the attempt itself uses it, it may now be a victim above the marks.
void eviction_order::note_new_rank(const evictable& each) {
  if (each.last_use != marks_.tick) marks_.tick = 0;
}

evictable& eviction_order::add(const evictable& made) {
  evictable& added = by_age_.emplace_back(made);
  added.self = std::prev(by_age_.end());
  added.number = ++added_;
  if (is_pressed_) enter(added);
  return added;
}

void eviction_order::remove(evictable& gone) {
  if (is_pressed_) by_need_.erase(gone.rank);
  by_age_.erase(gone.self);
}

bool eviction_order::relax(const moment& now) {
  if (now.tick - last_shortage_ < 16 * by_age_.size() + 4096) return false;
  is_pressed_ = false;
  by_need_.clear();
  return true;
}

void eviction_order::set_next_use(evictable& which, std::uint64_t position) {
  which.next_use = position;
  auto node = by_need_.extract(which.rank);
  node.key() = key_of(which);
  which.rank = by_need_.insert(by_need_.end(), std::move(node));
  note_new_rank(which);
}

void eviction_order::touch(evictable& used, const moment& now, std::uint64_t next_use,
                           bool writes) {
  // Several tasks in a row on one window say nothing about when the sweep comes round again.
  const std::uint64_t gap = now.tick - used.last_use;
  if (gap > std::max<std::size_t>(by_age_.size() / 8, 3)) used.interval = gap;
  used.last_use = now.tick;
  if (used.turn != turn_ && std::exchange(turn_began_, now.tick) != now.tick) ++turn_;
  used.turn = turn_;
  used.was_written |= writes;
  by_age_.splice(by_age_.end(), by_age_, used.self);
  set_next_use(used, next_use);
}

bool eviction_order::is_overdue(const evictable& each, const moment& now) const {
  if (each.next_use != 0) return each.next_use < now.position;
  const std::uint64_t expected =
      each.interval != evictable::unknown ? each.interval : 2 * by_age_.size() + 8;
  return now.tick - each.last_use > 2 * expected;
}

template <class Predicate>
evictable* eviction_order::pass_over(need_order::key_type& mark, Predicate passes) {
  auto next = mark == search_marks::top ? by_need_.end() : by_need_.lower_bound(mark);
  while (next != by_need_.begin()) {
    --next;
    if (!passes(*next->second)) return next->second;
    mark = next->first;
  }
  return nullptr;
}

evictable* eviction_order::choose(const moment& now, std::uint64_t lead) {
  if (by_age_.empty()) return nullptr;
  evictable& oldest = by_age_.front();
  if (can_go(oldest, now) && is_overdue(oldest, now)) return &oldest;

  if (marks_.tick != now.tick || marks_.turn != turn_ || marks_.lead != lead)
    marks_ = {now.tick, turn_, lead};
  const auto must_stay = [&](const evictable& each) { return !can_go(each, now); };
  const auto is_recent = [&](const evictable& each) { return turn_ - each.turn < lead; };
  evictable* latest = pass_over(marks_.staying, must_stay);
  if (latest == nullptr || !is_recent(*latest)) return latest;

  const auto is_nearly_as_good = [&](const evictable& each) {
    return 2 * distance_to(each, now) >= distance_to(*latest, now);
  };
  evictable* older = pass_over(marks_.recent, [&](const evictable& each) {
    return must_stay(each) || (is_recent(each) && is_nearly_as_good(each));
  });
  return older != nullptr && is_nearly_as_good(*older) ? older : latest;
}

}  // namespace placid::detail
