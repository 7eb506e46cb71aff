// Adds up the least memory that some steps need at each place.
#include "lower/fit_check.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <placid/error.hpp>
#include <placid/extension.hpp>
#include <tuple>
#include <unordered_set>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "residency/eviction_order.hpp"

namespace placid::detail {

namespace {

std::size_t saturating_sum(std::size_t a, std::size_t b) {
  return a + std::min(b, no_budget - a);
}

std::size_t block_bytes(std::size_t bytes) {
  return round_down(saturating_sum(bytes, block_alignment - 1), block_alignment);
}

/// Sorts them along the dimension in which they start at the most indices, and returns that. Equal
/// rooms end up side by side.
int sort_for_sweep(std::span<request*> wanted) {
  const auto start_in = [](int d) { return [d](const request* each) { return each->room.lo[d]; }; };
  std::array<std::size_t, max_rank> starts{};
  for (int d = 0; d < max_rank; ++d) {
    std::unordered_set<index_t> seen;
    for (const request* each : wanted) seen.insert(start_in(d)(each));
    starts[d] = seen.size();
  }
  const auto best = static_cast<int>(std::ranges::max_element(starts) - starts.begin());
  std::ranges::stable_sort(wanted, {}, [best](const request* each) {
    return std::tie(each->room.lo[best], each->room.lo, each->room.hi);
  });
  return best;
}

/// Gives requests of one array the same room where that takes less memory. Returns their bytes.
/// Equal rooms stay equal: that is all that binds a view and its cells to one copy.
std::size_t share_rooms(std::span<request*> wanted) {
  struct shared {
    region room;
    std::list<request*> users;
  };
  std::list<shared> open;  // the rooms that the sweep has not passed
  std::list<shared> passed;
  const int along = sort_for_sweep(wanted);
  for (auto next = wanted.begin(); next != wanted.end();) {
    shared own{(*next)->room, {}};
    while (next != wanted.end() && (*next)->room == own.room) own.users.push_back(*next++);
    for (auto other = open.begin(); other != open.end();) {
      if (other->room.hi[along] <= own.room.lo[along]) {
        passed.splice(passed.end(), open, other++);
      } else if (overlap(own.room, other->room) &&
                 volume(hull(own.room, other->room)) - volume(own.room) < volume(other->room)) {
        own.room = hull(own.room, other->room);
        own.users.splice(own.users.end(), other->users);
        open.erase(other);
        other = open.begin();
      } else {
        ++other;
      }
    }
    open.push_back(std::move(own));
  }
  passed.splice(passed.end(), open);
  std::size_t bytes = 0;
  for (const auto& [room, users] : passed) {
    for (request* each : users) each->room = room;
    bytes = saturating_sum(bytes, block_bytes(wanted.front()->array->shape.bytes_of(room)));
  }
  return bytes;
}

/// The pages of `place` that requests of one composite array span.
std::size_t composite_bytes(std::span<request* const> wanted, place_id place, std::size_t page) {
  const array_shape& shape = wanted.front()->array->shape;
  std::vector<byte_range> spans;
  for (const request* each : wanted) {
    each->owners->for_each_run(shape.dense(shape.bounds).span_of(each->room),
                               [&](place_id owner, byte_range bytes) {
                                 if (owner == place) spans.push_back(bytes);
                               });
  }
  std::ranges::sort(spans, {}, &byte_range::begin);
  std::size_t bytes = 0;
  std::size_t counted = 0;
  for (const byte_range& each : spans) {
    const std::size_t begin = std::max(round_down(each.begin, page), counted);
    counted = std::max(counted, round_up(each.end, page));
    bytes += counted - begin;
  }
  return bytes;
}

/// Sparse requests share one copy, in which those with the same stretches share their pages.
std::size_t sparse_bytes(std::span<request* const> wanted) {
  std::unordered_set<std::uint64_t> seen;
  std::size_t bytes = 0;
  for (const request* each : wanted) {
    if (seen.insert(each->named->backed.id()).second) bytes += each->named->backed_bytes;
  }
  return bytes;
}

/// No place needs more than this for the requests.
std::size_t most_needed(std::span<request* const> wanted) {
  std::size_t most = 0;
  for (const request* each : wanted) {
    most = saturating_sum(most, each->owners != nullptr ? fit_check::most_for(*each->array)
                                                        : block_bytes(each->bytes_of_room()));
  }
  return most;
}

std::string names_of(std::span<request* const> wanted) {
  std::string names;
  std::size_t left_out = 0;
  for (const request* each : wanted) {
    if (each->is_extra()) continue;
    if (names.size() > 200) {
      ++left_out;
    } else {
      names += concat(names.empty() ? "" : ", ",
                      each->array != nullptr ? name_cells(*each->array, each->cells) : "scratch");
    }
  }
  return left_out == 0 ? names : concat(names, " and ", left_out, " more");
}

}  // namespace

fit_check::fit_check(const topology& machine, const call_checks& checks)
    : machine_(machine), checks_(checks), budgets_(machine.place_count(), no_budget) {
  for (std::size_t i = 0; i < machine.place_count(); ++i)
    least_limit_ = std::min(least_limit_, machine.capacity(place_id::at_index(i)));
}

std::vector<std::pair<place_id, data_place>> fit_check::set_budget(const data_place& place,
                                                                   std::size_t bytes) {
  std::vector<std::pair<place_id, data_place>> memories;
  try {
    if (place.is_composite()) {
      for (const place_id member : machine_.members_of(place))
        memories.emplace_back(member, data_place{});
    } else {
      const bool is_apart = place.is_extension() && place.get_extension()->holds_copies();
      memories.emplace_back(machine_.resolve(place), is_apart ? place : data_place{});
    }
  } catch (const usage_error& problem) {
    throw usage_error(concat("cannot set a budget at ", place.to_string(), ": ", problem.what()));
  }
  for (const auto& [where, extension] : memories)
    (extension.is_extension() ? extension_budgets_[extension] : budgets_[where.index()]) = bytes;
  least_limit_ = std::min(least_limit_, bytes);
  has_budgets_ |= bytes != no_budget;
  return memories;
}

void fit_check::set_guarded(guard_state& held, instance* copy) {
  if (held.copy != nullptr && --held.copy->guards == 0) guarded_.erase(held.copy);
  held.copy = copy;
  if (copy != nullptr && copy->guards++ == 0 && !copy->is_adopted())
    guarded_.emplace(copy, held.array->state.get());
}

/// Whether a copy that must stay anyway has room for the request.
bool fit_check::is_served(const request& wanted) const {
  if (wanted.array == nullptr) return false;
  const auto serves = [&](const instance* copy) {
    return copy != nullptr && copy->is_at(wanted.place, wanted.space) && wanted.fits(*copy) &&
           (copy->kind != memory_kind::pageable || !wanted.user.is_device());
  };
  return serves(wanted.array->adopted) || std::ranges::any_of(guarded_, [&](const auto& each) {
           return each.second == wanted.array && serves(each.first);
         });
}

std::size_t fit_check::guarded_bytes(resolved_place where) const {
  std::size_t bytes = 0;
  for (const auto& [copy, array] : guarded_) {
    if (where.space != nullptr ? copy->space != *where.space : copy->account != where.place.index())
      continue;
    bytes += copy->pages ? copy->pages->backed_bytes() : block_bytes(copy->whole->span.size());
  }
  return bytes;
}

void fit_check::check_at(const std::string& name, std::span<request*> wanted, resolved_place where,
                         std::size_t limit, bool is_budget) const {
  const std::size_t guarded = is_budget && limit != no_budget ? guarded_bytes(where) : 0;
  const auto key = [](const request* each) {
    return std::tuple(each->array, each->owners, each->place.index(), each->is_sparse);
  };
  std::vector<request*> sorted(wanted.begin(), wanted.end());
  std::ranges::stable_sort(sorted, {}, key);
  std::size_t needed = 0;
  // Rooms are shared only if they must be, since that ties their cells to one copy.
  for (const bool shares : {false, true}) {
    needed = 0;
    for (auto first = sorted.begin(); first != sorted.end();) {
      const std::span alike(first, std::ranges::upper_bound(sorted, key(*first), {}, key));
      first += std::ssize(alike);
      if (alike.front()->owners != nullptr) {
        needed = saturating_sum(
            needed, composite_bytes(alike, where.place, machine_.gpu_driver()->info().page_bytes));
      } else if (alike.front()->is_sparse) {
        needed = saturating_sum(needed, sparse_bytes(alike));
      } else if (shares && alike.front()->array != nullptr) {
        needed = saturating_sum(needed, share_rooms(alike));
      } else {
        for (const request* each : alike)
          needed = saturating_sum(needed, block_bytes(each->bytes_of_room()));
      }
    }
    if (needed <= limit - std::min(limit, guarded)) return;
  }
  const auto exactly = [](std::size_t bytes) {
    return bytes < kib ? size_text(bytes) : concat(size_text(bytes), " (", bytes, " bytes)");
  };
  throw out_of_memory(
      concat(checks_.subject(), " needs ", exactly(needed), " at ", name, " for ", names_of(wanted),
             is_budget ? concat(", but the budget is ", exactly(limit))
                       : concat(", but ", name, " has ", size_text(limit), " in all"),
             guarded > 0 ? concat(", and live guards hold ", size_text(guarded)) : ""));
}

void fit_check::check(std::span<step> steps) {
  if (checks_.mode().is_for_all_ranks || is_waived) return;
  gathered_.clear();
  for (step& within : steps) {
    for (request& each : within.requests) {
      if (!each.is_empty && !each.is_token) gathered_.push_back(&each);
    }
  }
  if (!fits_everywhere(most_needed(gathered_))) check_each_place();
}

void fit_check::check_in_turn(work& lowered) {
  std::vector<std::pair<std::size_t, step*>> by_size;
  lowered.for_each_step_left([&](step& each) {
    std::size_t bytes = 0;
    for (const request& wanted : each.requests)
      bytes = saturating_sum(bytes, wanted.is_extra() ? 0 : block_bytes(wanted.bytes_of_room()));
    by_size.emplace_back(bytes, &each);
  });
  std::ranges::stable_sort(by_size, std::greater{}, &std::pair<std::size_t, step*>::first);
  for (const auto& [bytes, each] : by_size) check({each, 1});
}

void fit_check::check_each_place() const {
  std::map<std::size_t, std::vector<request*>> by_place;
  std::unordered_map<data_place, std::vector<request*>> by_extension;
  for (request* each : gathered_) {
    if (each->owners != nullptr) {
      for (const place_id member : each->owners->members())
        by_place[member.index()].push_back(each);
    } else if (!is_served(*each)) {
      (each->space != nullptr ? by_extension[*each->space] : by_place[each->place.index()])
          .push_back(each);
    }
    if (each->place == place_id::managed() && each->user.is_device())
      by_place[each->user.index()].push_back(each);
  }
  for (auto& [index, wanted] : by_place) {
    const place_id place = place_id::at_index(index);
    const std::size_t budget = place == place_id::host() ? no_budget : budgets_[index];
    const std::size_t capacity = machine_.capacity(place);
    check_at(place.name(), wanted, {place}, std::min(budget, capacity), budget <= capacity);
  }
  std::vector<request*>& pinned = by_place[place_id::host().index()];
  std::erase_if(pinned, [](const request* each) {
    return each->space != nullptr || !each->user.is_device();
  });
  check_at("host (pinned)", pinned, {place_id::host()}, budgets_[place_id::host().index()], true);
  for (auto& [extension, wanted] : by_extension) {
    if (const auto budget = extension_budgets_.find(extension); budget != extension_budgets_.end())
      check_at(extension.to_string(), wanted, {wanted.front()->place, &extension}, budget->second,
               true);
  }
}

}  // namespace placid::detail
