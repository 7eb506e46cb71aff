// Device memory with an optional pinned copy on the host, which needs no runtime.
#pragma once

#include <cstddef>
#include <cstdint>
#include <placid/detail/allocation.hpp>
#include <utility>

namespace placid {

enum class mirror : std::uint8_t { pinned, none };

/// Streams mean what they do for a device_buffer. A call that throws has changed nothing.
class mirrored_buffer {
public:
  explicit mirrored_buffer(std::size_t bytes = 0, mirror kind = mirror::pinned,
                           data_place place = data_place::current_device());
  mirrored_buffer(mirrored_buffer&& other) noexcept { *this = std::move(other); }
  mirrored_buffer& operator=(mirrored_buffer&& other) noexcept;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t capacity() const { return on_device_.size(); }
  [[nodiscard]] bool has_mirror() const { return kind_ == mirror::pinned; }

  template <class T = void>
  [[nodiscard]] T* device_data() const {
    return reinterpret_cast<T*>(on_device_.data());
  }
  /// Null without a mirror.
  template <class T = void>
  [[nodiscard]] T* host_data() const {
    return reinterpret_cast<T*>(on_host_.data());
  }

  /// The capacity never shrinks. When it grows, both sides move with their bytes, and the call
  /// waits for the device.
  void resize(std::size_t bytes, stream order = {});

  // From and to the mirror. They throw usage_error without one, or for more bytes than size().
  void upload(stream order = {}) const { upload(size_, order); }
  void upload(std::size_t bytes, stream order) const;
  void download(stream order = {}) const { download(size_, order); }
  void download(std::size_t bytes, stream order) const;

  /// From the caller's memory, past the mirror. The size grows to at least that many bytes.
  void upload(const void* from, std::size_t bytes, stream order = {});
  /// Throws usage_error for more bytes than size().
  void download(void* to, std::size_t bytes, stream order = {}) const;

private:
  void require_mirror(const char* call) const;

  data_place place_;
  mirror kind_ = mirror::pinned;
  std::size_t size_ = 0;
  detail::allocation on_device_;
  detail::allocation on_host_;
};

}  // namespace placid
