// The caller's hold on a region of an array at the host.
#pragma once

#include <memory>
#include <placid/detail/loop_layout.hpp>
#include <placid/view.hpp>
#include <utility>

namespace placid {

namespace detail {
struct guard_state;

struct guard_releaser {
  void operator()(guard_state* held) const noexcept;
};

using guard_pointer = std::unique_ptr<guard_state, guard_releaser>;
}  // namespace detail

/// What runtime::acquire returns. While it lives, a task or guard that conflicts with it (one of
/// the two writes a cell that both use) is a usage_error.
template <class T, int N = 1>
class guard : public view<T, N> {
public:
  guard(const view<T, N>& cells, detail::guard_pointer held)
      : view<T, N>(cells), held_(std::move(held)) {}

  guard(guard&& other) noexcept : view<T, N>(other), held_(std::move(other.held_)) {
    other.release();
  }
  guard& operator=(guard&& other) noexcept {
    if (this == &other) return *this;
    static_cast<view<T, N>&>(*this) = other;
    held_ = std::move(other.held_);
    other.release();
    return *this;
  }
  ~guard() = default;

  /// Lets go before the end of the scope. Indexing the guard is then a usage_error.
  void release() noexcept {
    held_.reset();
    static_cast<view<T, N>&>(*this) = {};
    detail::view_tuning::tail_of(*this).set_record(detail::record_of_released_guard(),
                                                   detail::checker::host_code);
  }

private:
  detail::guard_pointer held_;
};

}  // namespace placid
