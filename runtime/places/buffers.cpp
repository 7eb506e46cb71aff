// The compiled parts of the buffers.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <placid/buffer.hpp>
#include <placid/error.hpp>
#include <placid/mirrored_buffer.hpp>

#include "base/text.hpp"

namespace placid {

buffer& buffer::operator=(buffer&& other) noexcept {
  if (this == &other) return *this;
  take(other.type_, std::move(other.owner_), other.data_, other.size_);
  other.take(buffer_type::invalid, {nullptr, nullptr}, nullptr, 0);
  return *this;
}

void* buffer::data() const {
  if (type_ != buffer_type::invalid) return data_;
  throw usage_error("this buffer is invalid: it is empty, or has been released or moved from");
}

void buffer::take(buffer_type type, owner_pointer owner, void* data, std::size_t size) {
  type_ = type;
  owner_ = std::move(owner);
  data_ = data;
  size_ = size;
}

void* buffer::release_owner() {
  (void)data();
  void* owner = owner_.release();
  *this = buffer();
  return owner;
}

void buffer::require_owner(const void* owner) {
  if (owner == nullptr) throw usage_error("a device buffer was given a null owner");
}

host_buffer::host_buffer(std::size_t bytes) {
  void* memory = std::malloc(std::max<std::size_t>(bytes, 1));
  if (memory == nullptr)
    throw out_of_memory("could not allocate a host buffer of " + detail::size_text(bytes));
  take(buffer_type::host, {memory, &std::free}, memory, bytes);
}

host_buffer::host_buffer(const void* original, std::size_t bytes) : host_buffer(bytes) {
  if (bytes == 0) return;
  if (original == nullptr) throw usage_error("a host buffer was given a null pointer to copy");
  std::memcpy(data(), original, bytes);
}

mirrored_buffer::mirrored_buffer(std::size_t bytes, mirror kind, data_place place)
    : place_(std::move(place)),
      kind_(kind),
      size_(bytes),
      on_device_(place_, bytes),
      on_host_(data_place::host(), has_mirror() ? bytes : 0) {}

mirrored_buffer& mirrored_buffer::operator=(mirrored_buffer&& other) noexcept {
  if (this == &other) return *this;
  place_ = other.place_;
  kind_ = other.kind_;
  size_ = std::exchange(other.size_, 0);
  on_device_ = std::move(other.on_device_);
  on_host_ = std::move(other.on_host_);
  return *this;
}

void mirrored_buffer::resize(std::size_t bytes, stream order) {
  if (bytes > capacity()) {
    const auto grow_to = [&](std::size_t room) {
      detail::allocation larger = on_device_.resized(place_, room, 1, size_, order);
      if (has_mirror()) on_host_ = on_host_.resized(data_place::host(), room, 1, size_, order);
      on_device_ = std::move(larger);
    };
    try {
      grow_to(std::max(bytes, capacity() + capacity() / 2));
    } catch (const out_of_memory&) {
      grow_to(bytes);
    }
  }
  size_ = bytes;
}

void mirrored_buffer::require_mirror(const char* call) const {
  if (!has_mirror())
    throw usage_error(
        detail::concat(call, " needs the caller's memory: this buffer has no mirror"));
}

void mirrored_buffer::upload(std::size_t bytes, stream order) const {
  require_mirror("upload");
  detail::require_within("upload", bytes, size_, "bytes");
  on_device_.write(on_host_.data(), bytes, order);
}

void mirrored_buffer::download(std::size_t bytes, stream order) const {
  require_mirror("download");
  download(on_host_.data(), bytes, order);
}

void mirrored_buffer::upload(const void* from, std::size_t bytes, stream order) {
  if (from == nullptr && bytes > 0) throw usage_error("upload was given a null pointer");
  if (bytes > size_) resize(bytes, order);
  on_device_.write(from, bytes, order);
}

void mirrored_buffer::download(void* to, std::size_t bytes, stream order) const {
  detail::require_within("download", bytes, size_, "bytes");
  on_device_.read(to, bytes, order);
}

}  // namespace placid
