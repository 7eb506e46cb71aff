// Move-only bytes on the host or a device, whose owner can be handed on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <placid/device_buffer.hpp>
#include <span>
#include <type_traits>
#include <utility>

namespace placid {

enum class buffer_type : std::uint8_t { host, device, invalid };

/// What host_buffer and device_bytes share. Either can be moved into one. It is invalid after a
/// move or a release.
class buffer {
public:
  buffer() = default;
  buffer(buffer&& other) noexcept { *this = std::move(other); }
  buffer& operator=(buffer&& other) noexcept;
  virtual ~buffer() = default;

  [[nodiscard]] buffer_type type() const { return type_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Throws usage_error if the buffer is invalid.
  [[nodiscard]] void* data() const;

  /// For runtime::adopt. Throws usage_error unless the bytes are whole elements.
  template <class T>
  [[nodiscard]] std::span<T> as() const {
    return {static_cast<T*>(data()), detail::count_elements(data(), size_, sizeof(T), alignof(T))};
  }

protected:
  using owner_pointer = std::unique_ptr<void, void (*)(void*)>;

  void take(buffer_type type, owner_pointer owner, void* data, std::size_t size);
  void* release_owner();
  static void require_owner(const void* owner);

private:
  buffer_type type_ = buffer_type::invalid;
  owner_pointer owner_{nullptr, nullptr};
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

/// From malloc.
class host_buffer : public buffer {
public:
  explicit host_buffer(std::size_t bytes);
  /// A copy of these bytes.
  host_buffer(const void* original, std::size_t bytes);

  /// The caller must pass it to free(). Throws usage_error if the buffer is invalid.
  [[nodiscard]] void* release() { return release_owner(); }
};

/// Device memory that an Owner holds: by default Placid's own, or else anything with data() and
/// size(), such as RMM's device_buffer or Thrust's device_vector.
template <class Owner = device_buffer<std::byte>>
class device_bytes : public buffer {
public:
  explicit device_bytes(std::size_t bytes, const data_place& place = data_place::current_device())
    requires std::is_same_v<Owner, device_buffer<std::byte>>
      : device_bytes(std::make_unique<Owner>(bytes, place)) {}

  /// Throws usage_error for null.
  explicit device_bytes(std::unique_ptr<Owner> owner) {
    require_owner(owner.get());
    auto* first = address_of(owner->data());
    using element = std::remove_pointer_t<decltype(first)>;
    const std::size_t bytes =
        owner->size() * sizeof(std::conditional_t<std::is_void_v<element>, char, element>);
    take(buffer_type::device, {owner.release(), [](void* own) { delete static_cast<Owner*>(own); }},
         first, bytes);
  }

  explicit device_bytes(Owner&& owner)
    requires requires { owner.data(); }
      : device_bytes(std::make_unique<Owner>(std::move(owner))) {}

  /// Throws usage_error if the buffer is invalid.
  [[nodiscard]] std::unique_ptr<Owner> release() {
    return std::unique_ptr<Owner>(static_cast<Owner*>(release_owner()));
  }

private:
  template <class Pointer>
  static auto* address_of(Pointer first) {
    if constexpr (std::is_pointer_v<Pointer>) {
      return first;
    } else {
      return first.get();
    }
  }
};

template <class Size>
  requires std::is_integral_v<Size>
device_bytes(Size) -> device_bytes<>;

}  // namespace placid
