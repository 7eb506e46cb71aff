// The part of a logical_data that decides when adopted memory goes back to the caller.
#pragma once

#include <cstdint>
#include <memory>
#include <placid/box.hpp>
#include <placid/macros.hpp>

namespace placid::detail {

class array_handle;

/// A shared pointer to an array, with a role. Adopted memory is handed back when its owner or an
/// heir ends, and also when the last reference ends that no body has captured.
///
/// A kernel may copy one, since a loop's body can capture a handle. There it has only the length
/// that the array had when the loop was submitted.
class array_reference {
public:
  enum class role : std::uint8_t {
    owner,     // what adopt() returned, or what that was moved to
    heir,      // a copy that was assigned to an owner, as in t = u, u = v, v = t
    copy,      // any other of the caller's
    captured,  // in a body that the runtime keeps, or copied from one that is
  };

#ifdef __CUDA_ARCH__
  PLACID_FUNCTION array_reference() noexcept {}
  PLACID_FUNCTION array_reference(const array_reference& other) noexcept
      : end_(other.end_), slowest_(other.slowest_) {}
  PLACID_FUNCTION array_reference(array_reference&& other) noexcept
      : end_(other.end_), slowest_(other.slowest_) {}
  PLACID_FUNCTION ~array_reference() {}
#else
  PLACID_FUNCTION array_reference() noexcept : array_() { begin(); }
  PLACID_FUNCTION array_reference(const array_reference& other) noexcept : array_() {
    begin_copy(other);
  }
  PLACID_FUNCTION array_reference(array_reference&& other) noexcept : array_() {
    begin_move(other);
  }
  PLACID_FUNCTION ~array_reference() {
    end();
    array_.~shared_ptr();
  }
#endif
  array_reference(std::shared_ptr<array_handle> array, role kind) noexcept;
  array_reference& operator=(array_reference other) noexcept;

  [[nodiscard]] const std::shared_ptr<array_handle>& get() const { return array_; }
  [[nodiscard]] bool may_wait_at_end() const;

  /// The array's bounds when this was made, given its first ones.
  template <int N>
  [[nodiscard]] PLACID_FUNCTION box<N> resized(box<N> bounds) const {
    for (int d = 0; d < N; ++d) bounds.hi[d] = d == slowest_ ? end_ : bounds.hi[d];
    return bounds;
  }

private:
  friend class handle_watch;

  void begin() noexcept;
  void begin_copy(const array_reference& other) noexcept;
  void begin_move(array_reference& other) noexcept;
  void end() noexcept;
  void point_to(std::shared_ptr<array_handle> array, role kind) noexcept;
  void note_length() noexcept;

  union {  // so that device code neither makes nor destroys it
    std::shared_ptr<array_handle> array_;
  };
  index_t end_ = 0;  // of the slowest dimension
  std::int8_t slowest_ = 0;
  role role_ = role::copy;
};

}  // namespace placid::detail
