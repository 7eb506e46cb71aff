// An address that can tell what memory it is in.
#pragma once

#include <cstdint>
#include <placid/places.hpp>

struct CUctx_st;  // NOLINT(readability-identifier-naming): CUcontext points to this

namespace placid {

enum class memory_type : std::uint8_t { pageable, pinned, managed, device };

namespace detail {
struct pointer_facts {
  memory_type type;
  int gpu;
  CUctx_st* context;
  void* for_host;
  void* for_device;
};

pointer_facts facts_about(const volatile void* address);
data_place place_of(const pointer_facts& facts);
}  // namespace detail

/// It owns nothing. Each question goes to the driver of the machine that PLACID_MACHINE names, and
/// may throw device_error.
template <class T>
class pointer {
public:
  pointer() = default;
  pointer(T* address) : address_(address) {}

  operator T*() const { return address_; }
  T* operator->() const { return address_; }
  [[nodiscard]] T* get() const { return address_; }

  /// Registered memory and the host's VMM pages are pinned. What CUDA does not know is pageable.
  [[nodiscard]] memory_type type() const { return facts().type; }
  /// Throws usage_error for the memory of a GPU that the machine leaves out.
  [[nodiscard]] data_place place() const { return detail::place_of(facts()); }
  /// The ordinal of place(): -1 for the host, and -2 for managed memory.
  [[nodiscard]] int device() const { return device_ordinal(place()); }
  /// The CUcontext that made it, or its GPU's primary one for pooled and VMM memory. Null for other
  /// host memory, and on simulated devices.
  [[nodiscard]] CUctx_st* context() const { return facts().context; }

  // The same element as each side addresses it; null if that side cannot.
  [[nodiscard]] pointer for_host() const { return static_cast<T*>(facts().for_host); }
  [[nodiscard]] pointer for_device() const { return static_cast<T*>(facts().for_device); }
  /// for_device() of the host's address, and else for_host().
  [[nodiscard]] pointer other_side() const {
    const detail::pointer_facts known = facts();
    return static_cast<T*>(known.for_host == address_ ? known.for_device : known.for_host);
  }

private:
  [[nodiscard]] detail::pointer_facts facts() const { return detail::facts_about(address_); }

  T* address_ = nullptr;
};

}  // namespace placid
