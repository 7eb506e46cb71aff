// Lets a host task go on after its body has returned.
#pragma once

#include <exception>
#include <utility>

namespace placid {

namespace detail {
struct operation;
}

/// The end of one task. Any thread may use it, once. Destroying it unused fails the task.
class completion {
public:
  completion() = default;
  completion(completion&& other) noexcept : task_(std::exchange(other.task_, nullptr)) {}
  completion& operator=(completion&& other) noexcept {
    completion replaced(std::move(other));
    std::swap(task_, replaced.task_);
    return *this;
  }
  ~completion();

  explicit operator bool() const { return task_ != nullptr; }

  // These throw usage_error if it is empty or used. They may run the stream bodies that follow.
  void finish();
  /// As if the body had thrown this.
  void fail(const std::exception_ptr& cause);

private:
  friend completion complete_later();

  detail::operation* task_ = nullptr;
};

/// For the body of a host task, once. The task then holds its data, and its views stay valid, until
/// the body has returned and the result has been used. Throws usage_error anywhere else.
[[nodiscard]] completion complete_later();

}  // namespace placid
