// Finds dependencies and the reasons for transfers in an array's past.
#include "observe/array_history.hpp"

#include <unordered_set>

namespace placid::detail {

namespace {

constexpr std::size_t most_readers = 64;
constexpr serial_number longest_memory = 1 << 14;

std::uint64_t bit_of(std::size_t account) {
  return std::uint64_t{1} << account % 64;
}

void add_event(const cell_use& earlier, antecedents& found) {
  if (earlier.by && !found.has(earlier.by.get())) found.events.push_back(earlier.by);
}

void add_use(const cell_use& earlier, const cell_use& user, bool must_wait, antecedents& found) {
  if (must_wait) add_event(earlier, found);
  if (earlier.node != 0) found.nodes.push_back(earlier.node);
  found.continues_task |= earlier.task_number == user.task_number;
}

void add_delivery(const std::vector<cell_use>& deliveries, std::size_t account,
                  antecedents& found) {
  const auto there = std::ranges::find(deliveries, account, &cell_use::account);
  if (there != deliveries.end()) add_event(*there, found);
}

/// Drops all of a use but its node, which the drawn graph still needs.
void forget(cell_use& old) {
  old = {.node = old.node};
}

void drop_forgotten(std::vector<cell_use>& uses) {
  std::unordered_set<graph_node> kept{0};
  std::erase_if(uses,
                [&](const cell_use& each) { return !each.by && !kept.insert(each.node).second; });
}

/// The latest readers are the likeliest to end last.
void add_reader(std::vector<cell_use>& readers, const cell_use& reader) {
  if (readers.size() == readers.capacity() && readers.size() >= 2 * most_readers) {
    std::for_each(readers.begin(), readers.end() - most_readers, forget);
    drop_forgotten(readers);
    readers.reserve(2 * readers.size());
  }
  readers.push_back(reader);
}

void count_up(std::uint8_t& count) {
  if (count < 255) ++count;
}

}  // namespace

void array_history::past::note_write(std::size_t account) {
  const std::uint64_t here = bit_of(account);
  const bool came_back = (had_values & has_written & here) != 0 && last_writer != here;
  if (came_back) count_up(returns);
  has_written |= last_writer = here;
  had_cells |= had_values = here;
  lost_in_wait = 0;
}

array_history::array_history(const array_state& array)
    : bounds_(array.shape.bounds), cells_(bounds_, array.shape.rank, array.shape.order) {
  if (array.adopted != nullptr) note_outside_write(bounds_, array.adopted->tally());
}

array_history& array_history::of(array_state& array) {
  if (array.history && array.history->bounds_ == array.shape.bounds) return *array.history;
  const auto old = std::exchange(array.history, std::make_shared<array_history>(array));
  if (old) array.history->cells_.assign(old->cells_);
  return *array.history;
}

void array_history::find_for_read(const region& cells, const cell_use& user, bool follows_own,
                                  antecedents& found) {
  cells_.inspect(cells, [&](const past& each) {
    const bool is_siblings = !follows_own && each.writer.task_number == user.task_number;
    add_use(is_siblings ? each.earlier_writer : each.writer, user, true, found);
    add_delivery(each.deliveries, user.account, found);
  });
}

void array_history::find_for_write(const region& cells, const cell_use& user, bool follows_own,
                                   antecedents& found) {
  const auto add = [&](const cell_use& earlier) {
    if (follows_own || earlier.task_number != user.task_number)
      add_use(earlier, user, earlier.account == user.account, found);
  };
  cells_.inspect(cells, [&](const past& each) {
    add(each.writer);
    std::ranges::for_each(each.readers, add);
    add_delivery(each.deliveries, user.account, found);
  });
}

void array_history::note_read(const region& cells, const cell_use& user) {
  cells_.update(cells, [&](past& each) { add_reader(each.readers, user); });
}

void array_history::note_write(const region& cells, const cell_use& user) {
  cells_.update(cells, [&](past& each) {
    if (each.writer.task_number != user.task_number) each.earlier_writer = std::move(each.writer);
    each.writer = user;
    each.deliveries.clear();
    each.readers.clear();
    each.note_write(user.account);
  });
}

void array_history::note_outside_write(const region& cells, std::size_t account) {
  cells_.update(cells, [&](past& each) { each.note_write(account); });
}

void array_history::note_wait(std::size_t account) {
  cells_.update(bounds_, [&](past& each) {
    each.lost_in_wait |= std::exchange(each.had_values, bit_of(account)) & ~bit_of(account);
  });
}

transfer_history array_history::note_transfer(const region& cells, std::size_t from,
                                              transfer_reason reason, const cell_use& copy,
                                              antecedents& found) {
  const std::uint64_t to = bit_of(copy.account);
  bool had_cells = false;
  bool had_values = true;
  bool were_lost_in_wait = true;
  transfer_history result{reason, 0, 0};
  cells_.update(cells, [&](past& each) {
    add_event(each.writer, found);
    add_delivery(each.deliveries, from, found);
    add_reader(each.readers, {.by = copy.by, .account = from});
    std::erase_if(each.deliveries,
                  [&](const cell_use& old) { return old.account == copy.account; });
    each.deliveries.push_back(copy);
    had_cells |= (each.had_cells & to) != 0;
    had_values &= (each.had_values & to) != 0;
    const bool was_lost = (each.lost_in_wait & to) != 0;
    were_lost_in_wait &= was_lost;
    if (reason == transfer_reason::kept || reason == transfer_reason::wait || was_lost)
      count_up(each.avoidable);
    // Cells that go to a place only to be read, as halos do, are not coming back.
    if ((each.has_written & to) != 0)
      result.returns = std::max<std::size_t>(result.returns, each.returns);
    result.avoidable = std::max<std::size_t>(result.avoidable, each.avoidable);
    each.had_cells |= to;
    each.had_values |= to;
  });
  if (reason == transfer_reason::needed) {
    result.reason = were_lost_in_wait ? transfer_reason::wait
                    : had_values      ? transfer_reason::reload
                    : had_cells       ? transfer_reason::stale
                                      : transfer_reason::first_use;
  }
  return result;
}

void array_history::tidy(serial_number latest) {
  const auto forget_if_old = [&](cell_use& use) {
    if (use.by && use.by->serial + longest_memory < latest) forget(use);
  };
  cells_.tidy([&](past& each) {
    each.earlier_writer = {};
    forget_if_old(each.writer);
    for (std::vector<cell_use>* uses : {&each.deliveries, &each.readers}) {
      std::ranges::for_each(*uses, forget_if_old);
      if (!std::ranges::all_of(*uses, [](const cell_use& use) { return use.by != nullptr; }))
        drop_forgotten(*uses);
    }
  });
}

}  // namespace placid::detail
