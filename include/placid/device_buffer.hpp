// A move-only array in device memory, which needs no runtime.
#pragma once

#include <algorithm>
#include <cstddef>
#include <placid/detail/allocation.hpp>
#include <placid/element.hpp>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace placid {

/// A call without a stream is ordered as cudaMemcpy is, and has finished when it returns. With one,
/// a copy of pinned memory is only enqueued. Freeing waits for the device, as cudaFree does.
template <class T>
class device_buffer {
  static_assert(detail::plain_element<T>, "elements must be trivially copyable");

public:
  device_buffer() = default;
  /// Uninitialised. The place may also be the host, for pinned memory, or managed memory.
  explicit device_buffer(std::size_t count, data_place place = data_place::current_device())
      : place_(std::move(place)), memory_(place_, count, sizeof(T)) {}

  /// Null if it is empty.
  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(memory_.data()); }
  [[nodiscard]] std::size_t size() const { return memory_.size() / sizeof(T); }
  [[nodiscard]] bool empty() const { return size() == 0; }

  /// Keeps the first elements. If it throws, nothing has changed.
  void resize(std::size_t count, stream order = {}) {
    if (count == size()) return;
    memory_ =
        memory_.resized(place(), count, sizeof(T), std::min(count, size()) * sizeof(T), order);
  }
  void reset() { memory_ = {}; }

  /// Takes on that many elements.
  void copy_from_host(const T* from, std::size_t count, stream order = {}) {
    if (count == size()) return memory_.write(from, count * sizeof(T), order);
    detail::allocation other(place(), count, sizeof(T));
    other.write(from, count * sizeof(T), order);
    memory_ = std::move(other);
  }
  void copy_from_host(std::span<const T> from, stream order = {}) {
    copy_from_host(from.data(), from.size(), order);
  }

  /// The first elements. Throws usage_error if there are fewer.
  void copy_to_host(T* to, std::size_t count, stream order = {}) const {
    detail::require_within("copy_to_host", count, size(), "elements");
    memory_.read(to, count * sizeof(T), order);
  }
  void copy_to_host(T* to) const { copy_to_host(to, size()); }
  [[nodiscard]] std::vector<T> copy_to_host(stream order = {}) const {
    std::vector<T> all(size());
    copy_to_host(all.data(), all.size(), order);
    return all;
  }

private:
  const data_place& place() {
    if (place_.is_invalid()) place_ = data_place::current_device();
    return place_;
  }

  data_place place_;
  detail::allocation memory_;
};

}  // namespace placid
