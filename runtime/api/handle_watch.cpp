// Follows changes of handles, and takes them back.
#include "api/handle_watch.hpp"

#include <algorithm>
#include <placid/error.hpp>

#include "arrays/array_handle.hpp"
#include "base/text.hpp"

namespace placid::detail {

void handle_watch::follow(array_reference& handle, const array_handle* next) {
  // A body that happens to run on this thread is no part of the recording.
  if (scope_ != body_scope::current()) return;
  handles_.try_emplace(&handle, change{handle.array_, handle.role_}).first->second.now = next;
}

void handle_watch::require_unchanged(const std::unordered_set<array_handle*>& recorded,
                                     const char* call) {
  const auto changes = std::exchange(handles_, {});
  const auto found = std::ranges::find_if(changes, [&](const auto& each) {
    return each.second.is_replaced() && recorded.contains(each.second.before.get());
  });
  if (found == changes.end()) return;
  for (const auto& [handle, made] : changes) {
    if (made.is_replaced()) *handle = array_reference(made.before, made.role_before);
  }
  throw usage_error(concat(
      "the function given to ", call, " left the handle of ", name_of(found->second.before.get()),
      " naming another array, but every round uses the arrays that the first did. To swap "
      "buffers, record two steps, so that the handles end as they began"));
}

void handle_watch::require_kept(const std::unordered_set<array_handle*>& recorded,
                                const char* call) const {
  for (const array_handle* each : recorded) {
    if (!let_go_.contains(each) || !each->was_adopted || each->callers_handles > 0 || each->keeper)
      continue;
    throw usage_error(concat(
        "the function given to ", call, " let go of ", name_of(each),
        ", whose adopted memory every round will use. Adopt it before that call, and keep the "
        "memory until the rounds have run"));
  }
}

}  // namespace placid::detail
