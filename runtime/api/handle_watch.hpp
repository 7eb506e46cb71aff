// Finds what a recording does to the caller's handles that a replay cannot repeat.
#pragma once

#include <algorithm>
#include <placid/detail/array_reference.hpp>
#include <placid/error.hpp>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "arrays/array_handle.hpp"
#include "base/text.hpp"
#include "execute/bodies/body_scope.hpp"

namespace placid::detail {

/// While one lives, it follows the handles that its thread assigns to or moves from. A handle is
/// *outside* if it was made before the watch.
class handle_watch : immovable {
public:
  handle_watch() : outer_(std::exchange(innermost_, this)) {}
  ~handle_watch() { innermost_ = outer_; }

  /// Throws usage_error if an outside handle named one of these arrays, and now names another. It
  /// first puts the outside handles back as they were.
  void require_unchanged(const std::unordered_set<array_handle*>& recorded, const char* call) {
    const auto changes = std::exchange(handles_, {});
    const auto found = std::ranges::find_if(changes, [&](const auto& each) {
      return each.second.is_replaced() && recorded.contains(each.second.before.get());
    });
    if (found == changes.end()) return;
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): any order will do
    for (const auto& [handle, made] : changes) {
      if (made.is_replaced()) *handle = array_reference(made.before, made.role_before);
    }
    throw usage_error(concat(
        "the function given to ", call, " left the handle of ", name_of(found->second.before.get()),
        " naming another array, but every round uses the arrays that the first did. To swap "
        "buffers, record two steps, so that the handles end as they began"));
  }
  /// Throws usage_error if one of these arrays is adopted, and the caller's last handle to it has
  /// ended under the watch. Its memory may well have gone too.
  void require_kept(const std::unordered_set<array_handle*>& recorded, const char* call) const {
    for (const array_handle* each : recorded) {
      if (!let_go_.contains(each) || !each->was_adopted || each->callers_handles > 0 ||
          each->keeper)
        continue;
      throw usage_error(concat(
          "the function given to ", call, " let go of ", name_of(each),
          ", whose adopted memory every round will use. Adopt it before that call, and keep the "
          "memory until the rounds have run"));
    }
  }

  static void note_begin(array_reference& handle) {
    for (handle_watch* each = innermost_; each != nullptr; each = each->outer_)
      each->handles_[&handle] = {};
  }
  /// Before the handle comes to name `next`.
  static void note_change(array_reference& handle, const array_handle* next) {
    for (handle_watch* each = innermost_; each != nullptr; each = each->outer_)
      each->follow(handle, next);
  }
  static void note_last_end(const array_handle* adopted) {
    for (handle_watch* each = innermost_; each != nullptr; each = each->outer_)
      each->let_go_.insert(adopted);
  }
  static void note_end(array_reference& handle) {
    for (handle_watch* each = innermost_; each != nullptr; each = each->outer_)
      (void)each->handles_.extract(&handle);  // its array ends only after the map has changed
  }

private:
  struct change {
    std::shared_ptr<array_handle> before{};  // null unless the handle is outside
    array_reference::role role_before{};
    const array_handle* now = nullptr;

    [[nodiscard]] bool is_replaced() const {
      return before != nullptr && now != nullptr && now != before.get();
    }
  };

  void follow(array_reference& handle, const array_handle* next) {
    // A body that happens to run on this thread is no part of the recording.
    if (scope_ != body_scope::current()) return;
    handles_.try_emplace(&handle, change{handle.array_, handle.role_}).first->second.now = next;
  }

  static inline thread_local handle_watch* innermost_ = nullptr;

  handle_watch* outer_;
  const body_scope* scope_ = body_scope::current();
  std::unordered_map<array_reference*, change> handles_;
  std::unordered_set<const array_handle*> let_go_;
};

}  // namespace placid::detail
