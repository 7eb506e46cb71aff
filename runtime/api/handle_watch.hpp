// Finds what a recording does to the caller's handles that a replay cannot repeat.
#pragma once

#include <placid/detail/array_reference.hpp>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "execute/bodies/body_scope.hpp"

namespace placid::detail {

/// While one lives, it follows the handles that its thread assigns to or moves from. A handle is
/// *outside* if it was made before the watch.
class handle_watch {
public:
  handle_watch() : outer_(std::exchange(innermost_, this)) {}
  handle_watch(const handle_watch&) = delete;
  handle_watch& operator=(const handle_watch&) = delete;
  ~handle_watch() { innermost_ = outer_; }

  /// Throws usage_error if an outside handle named one of these arrays, and now names another. It
  /// first puts the outside handles back as they were.
  void require_unchanged(const std::unordered_set<array_handle*>& recorded, const char* call);
  /// Throws usage_error if one of these arrays is adopted, and the caller's last handle to it has
  /// ended under the watch. Its memory may well have gone too.
  void require_kept(const std::unordered_set<array_handle*>& recorded, const char* call) const;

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

  void follow(array_reference& handle, const array_handle* next);

  static inline thread_local handle_watch* innermost_ = nullptr;

  handle_watch* outer_;
  const body_scope* scope_ = body_scope::current();
  std::unordered_map<array_reference*, change> handles_;
  std::unordered_set<const array_handle*> let_go_;
};

}  // namespace placid::detail
