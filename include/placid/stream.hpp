// The stream on which a task enqueues its GPU work.
#pragma once

#include <functional>
#include <string>
#include <type_traits>

struct CUstream_st;  // NOLINT(readability-identifier-naming): cudaStream_t points to this

namespace placid {

class exec_place;

namespace detail {
struct stream_internals;

template <class T>
inline constexpr char type_key = 0;
}  // namespace detail

class stream {
public:
  /// No stream.
  stream() = default;

  /// Borrows a cudaStream_t.
  stream(CUstream_st* handle) : handle_(handle) {}

  /// Throws usage_error on a simulated device, which would drop CUDA work unrun.
  operator CUstream_st*() const;

  /// Where this stream runs. Throws usage_error unless a runtime made it.
  [[nodiscard]] exec_place place() const;

  /// This stream's one T, made on first use by factory() or factory(*this) and destroyed with the
  /// runtime, each time with the stream's device current.
  template <class T, class Factory>
  T& local(Factory&& factory) const {
    const auto make = [&]() -> void* {
      if constexpr (std::is_invocable_v<Factory&>) {
        return new T(factory());
      } else {
        return new T(factory(*this));
      }
    };
    const auto destroy = [](void* object) { delete static_cast<T*>(object); };
    return *static_cast<T*>(find_or_make_local(&detail::type_key<T>, make, destroy));
  }

  /// A device int, zeroed in stream order. If it is not zero once the task's work has run, the
  /// task fails with explain(value) as the cause. Tasks that depend on this one are issued only
  /// after the host has seen the value. Throws usage_error outside this stream's running body.
  [[nodiscard]] int* status(std::function<std::string(int)> explain = {}) const;

  friend bool operator==(const stream& a, const stream& b) { return a.handle_ == b.handle_; }
  friend bool operator==(const stream& a, const CUstream_st* b) { return a.handle_ == b; }

private:
  friend struct detail::stream_internals;

  void* find_or_make_local(const void* key, const std::function<void*()>& make,
                           void (*destroy)(void*)) const;

  // Two words, so that it is passed in registers.
  CUstream_st* handle_ = nullptr;
  void* owner_ = nullptr;  // see stream_internals
};

}  // namespace placid
