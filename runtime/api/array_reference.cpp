// Counts the caller's handles to an adopted array, and hands its memory back when they end.
#include <placid/detail/array_reference.hpp>

#include "api/handle_watch.hpp"
#include "caller/hand_back.hpp"

namespace placid::detail {

namespace {

using role = array_reference::role;

/// The runtime copies and moves bodies only with its lock held. So a handle that is made by the
/// lock's holder is one that a body has captured.
bool is_being_captured(const array_handle* array) {
  return array != nullptr && array->was_adopted && array->owner->is_locked_by_this_thread();
}

bool is_counted(const array_handle* array, role kind) {
  return array != nullptr && array->was_adopted && kind != role::captured;
}

bool hands_back(role kind) {
  return kind == role::owner || kind == role::heir;
}

}  // namespace

array_reference::array_reference(std::shared_ptr<array_handle> array, role kind) noexcept
    : array_() {
  begin();
  point_to(std::move(array), kind);
}

void array_reference::begin() noexcept {
  handle_watch::note_begin(*this);
}

void array_reference::note_length() noexcept {
  if (!array_) return;
  slowest_ = static_cast<std::int8_t>(array_->lengths.slowest());
  end_ = array_->lengths.end();
}

/// For a reference that is still empty.
void array_reference::point_to(std::shared_ptr<array_handle> array, role kind) noexcept {
  array_ = std::move(array);
  role_ = kind;
  if (is_counted(array_.get(), role_)) ++array_->callers_handles;
  note_length();
}

void array_reference::begin_copy(const array_reference& other) noexcept {
  begin();
  const bool is_captured = other.role_ == role::captured || is_being_captured(other.array_.get());
  point_to(other.array_, is_captured ? role::captured : role::copy);
}

void array_reference::begin_move(array_reference& other) noexcept {
  if (is_being_captured(other.array_.get())) {
    // The source stays, so that if it is the caller's last, it ends after the lock is released.
    if (hands_back(other.role_)) other.role_ = role::copy;
    return begin_copy(other);
  }
  begin();
  handle_watch::note_change(other, nullptr);
  array_ = std::move(other.array_);
  role_ = other.role_;
  note_length();
}

/// What this pointed to ends with `other`.
array_reference& array_reference::operator=(array_reference other) noexcept {
  handle_watch::note_change(*this, other.array_.get());
  // As in x = x.named("x").
  if (role_ != role::owner || array_ != other.array_) {
    const bool inherits = array_ && hands_back(role_) && other.role_ == role::copy;
    std::swap(array_, other.array_);
    std::swap(role_, other.role_);
    if (inherits) role_ = role::heir;
    if (inherits && other.role_ == role::heir) other.role_ = role::copy;
  }
  note_length();
  return *this;
}

bool array_reference::may_wait_at_end() const {
  return array_.use_count() == 1 ||
         (is_counted(array_.get(), role_) && (hands_back(role_) || array_->callers_handles == 1));
}

void array_reference::end() noexcept {
  handle_watch::note_end(*this);
  if (!is_counted(array_.get(), role_)) return;
  const bool was_last = --array_->callers_handles == 0;
  if (was_last) handle_watch::note_last_end(array_.get());
  if (was_last || hands_back(role_)) end_use(*array_);
}

}  // namespace placid::detail
