// Turns a stray index in a C body, which no exception can leave, into the failure of its task.
#pragma once

#include <placid/placid.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace placid::detail::c {

/// One lives on the thread of each running body.
class stray_watch {
public:
  explicit stray_watch(const placid_call& call)
      : call_(call), outer_(std::exchange(innermost_, this)) {}
  stray_watch(const stray_watch&) = delete;
  stray_watch& operator=(const stray_watch&) = delete;
  ~stray_watch() { innermost_ = outer_; }

  /// Ends the program if the index is not in a body, or if the view has no cell to use instead.
  static void note(const placid_view& view, int dimension, int64_t index);

  /// Throws std::out_of_range for the first one.
  void verify() const {
    if (!first_.empty()) throw std::out_of_range(first_);
  }

private:
  static inline thread_local stray_watch* innermost_ = nullptr;

  const placid_call& call_;
  stray_watch* outer_;
  std::string first_;
};

}  // namespace placid::detail::c
