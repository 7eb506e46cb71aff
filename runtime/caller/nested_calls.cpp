// Keeps the latest accesses of the program and of bodies, and compares each kind with the other.
#include "caller/nested_calls.hpp"

#include "base/text.hpp"
#include "execute/bodies/body_scope.hpp"

namespace placid::detail {

namespace {

constexpr std::size_t most_compared_uses = 4096;

/// Cells that the access surely names, if any are known before the call is lowered.
region known_cells(const call_view& call, const access_data& access) {
  const region bounds = access.array->bounds();
  if (!access.relative) return access.whole ? bounds : access.cells;
  const bool follows_range =
      access.relative->is_margin() && call.rank == access.array->state->shape.rank;
  return follows_range ? intersection(call.range, bounds) : region{{}, {}};
}

}  // namespace

std::vector<nested_calls::use> nested_calls::uses_of(const call_view& call,
                                                     const operation* parent) const {
  const session locked(core_, session::within_step);
  const std::size_t tasks = locked.open_planner().steps().tasks();
  std::vector<use> found;
  if (call.kind == call_kind::prefetch || call.kind == call_kind::migrate) return found;
  call.for_each_access([&](const access_data& each) {
    if (!each.array || each.array->owner.get() != &core_) return;
    found.push_back({each.array->number, known_cells(call, each), each.mode != access_mode::read,
                     tasks, parent != nullptr ? describe(*parent) : ""});
  });
  return found;
}

void nested_calls::require_no_conflict(const call_view& call, const use& own,
                                       const operation* parent) const {
  const auto conflicts = [&](const use& other) {
    return other.array == own.array && (other.writes || own.writes) &&
           overlap(other.cells, own.cells) &&
           (parent == nullptr || other.tasks_before >= parent->task_number);
  };
  const std::deque<use>& others = parent != nullptr ? of_program_ : of_bodies_;
  const auto other = std::ranges::find_if(others, conflicts);
  if (other == others.end()) return;
  const array_handle* array = nullptr;
  call.for_each_access([&](const access_data& each) {
    if (each.array && each.array->number == own.array) array = each.array.get();
  });
  throw usage_error(
      concat("a call from the body of ", parent != nullptr ? own.submitter : other->submitter,
             " and one that the program made after that task conflict over ", name_of(array),
             ", so their order would depend on timing; wait before the program's call"));
}

void nested_calls::check(const call_view& call, const std::function<void()>& submit) {
  const body_scope* const scope = body_scope::current();
  const operation* const parent =
      scope != nullptr && scope->op().owner == &core_.runner ? &scope->op() : nullptr;
  std::vector<use> own = uses_of(call, parent);
  std::unique_lock held(lock_);
  for (const use& each : own) require_no_conflict(call, each, parent);
  std::deque<use>& kept = parent != nullptr ? of_bodies_ : of_program_;
  const std::uint64_t number = ++calls_;
  for (use& each : own) each.call = number;
  kept.insert(kept.end(), own.begin(), own.end());
  while (kept.size() > most_compared_uses) kept.pop_front();
  held.unlock();
  scope_exit withdraw([&] {
    held.lock();
    std::erase_if(kept, [number](const use& each) { return each.call == number; });
  });
  submit();
  withdraw.dismiss();
}

void nested_calls::note_wait() {
  const std::scoped_lock held(lock_);
  of_bodies_.clear();
}

}  // namespace placid::detail
