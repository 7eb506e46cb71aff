// Adds and removes an array's copies.
#include "coherence/array_state.hpp"

#include <algorithm>

#include "base/slots.hpp"

namespace placid::detail {

instance& array_state::add_copy(instance made) {
  ++layout_version;
  instance& copy = add_to_slots(copies, std::make_unique<instance>(std::move(made)));
  enter(copy, cells_in(copy));
  return copy;
}

void array_state::enter(instance& copy, const region& added) {
  cells().orient_for(added);
  cells().update(added, [&](cell& each) {
    each.replicas.push_back({.copy = &copy, .readers = copy.earlier_users});
  });
}

void array_state::leave(const instance& copy, const region& cut, std::vector<op_ref>& users) {
  cells().update(cut, [&](cell& each) {
    each.in(&copy).append_unfinished_users(users);
    each.invalidate(&copy);
    std::erase_if(each.replicas, [&](const replica& held) { return held.copy == &copy; });
  });
}

std::vector<op_ref> array_state::users_of(const instance& copy, const region& within) {
  std::vector<op_ref> users;
  const region inside = intersection(within, cells_in(copy));
  if (detail::is_empty(inside)) return users;
  cells().inspect(inside, [&](cell& each) { each.in(&copy).append_unfinished_users(users); });
  return users;
}

void tidy_users(std::vector<op_ref>& users) {
  std::erase_if(users, [](const op_ref& user) { return user.is_finished(); });
  std::ranges::sort(users, {}, &op_ref::serial);
  users.erase(std::unique(users.begin(), users.end()), users.end());
}

instance array_state::remove_copy(instance& copy, std::vector<op_ref>& users) {
  leave(copy, cells_in(copy), users);
  users.insert(users.end(), copy.earlier_users.begin(), copy.earlier_users.end());
  if (copy.last_move.op != nullptr) users.push_back(copy.last_move);
  tidy_users(users);

  if (adopted == &copy) adopted = nullptr;
  instance removed = std::move(copy);
  remove_slot(copies, removed.slot);
  return removed;
}

std::vector<instance*> movable_copies(array_state& array, const region& cells,
                                      std::size_t account) {
  std::vector<instance*> found;
  array.cells().inspect(intersection(cells, array.shape.bounds), [&](const cell& each) {
    for (const replica& held : each.replicas) {
      const instance& copy = *held.copy;
      if (copy.account == account && copy.is_compact() && copy.guards == 0)
        found.push_back(held.copy);
    }
  });
  std::ranges::sort(found, {}, &instance::slot);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

bool has_valid_cells(array_state& array, const instance& copy) {
  bool found = false;
  array.cells().inspect(array.cells_in(copy),
                        [&](cell& each) { found |= each.has_values_in(each.in(&copy)); });
  return found;
}

std::string name_cells(const array_state& array, const region& cells) {
  if (array.shape.rank == 0) return array.name.text();
  return array.name.text() + ' ' + to_string(cells, array.shape.rank);
}

}  // namespace placid::detail
