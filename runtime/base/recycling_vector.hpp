// A vector whose elements outlive clear(), so that the memory they own is used again.
#pragma once

#include <cstddef>
#include <vector>

namespace placid::detail {

template <class T>
class recycling_vector {
public:
  /// Appends an element, which may still have its contents from before the last clear().
  T& next() {
    if (size_ == items_.size()) [[unlikely]]
      items_.emplace_back();
    return items_[size_++];
  }
  /// Keeps the elements for reuse, unless there are so many that their memory should be freed.
  void clear() {
    constexpr std::size_t most_kept = 4096;
    if (size_ > most_kept) [[unlikely]]
      items_ = std::vector<T>();
    size_ = 0;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  T& operator[](std::size_t i) { return items_[i]; }
  const T& operator[](std::size_t i) const { return items_[i]; }
  T* begin() { return items_.data(); }
  T* end() { return items_.data() + size_; }
  [[nodiscard]] const T* begin() const { return items_.data(); }
  [[nodiscard]] const T* end() const { return items_.data() + size_; }

private:
  std::vector<T> items_;
  std::size_t size_ = 0;
};

}  // namespace placid::detail
