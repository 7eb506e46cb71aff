// Catches the stray indices of C bodies.
#pragma once

#include <placid/placid.h>

#include <algorithm>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <utility>

#include "base/immovable.hpp"
#include "base/text.hpp"

namespace placid::detail::c {

/// Turns an out-of-range index in PLACID_AT1, PLACID_AT2 or PLACID_AT3 into the failure of its
/// task, since no exception can leave a C body. One lives on the thread of each running body.
class stray_watch : immovable {
public:
  explicit stray_watch(const placid_call& call)
      : call_(call), outer_(std::exchange(innermost_, this)) {}
  ~stray_watch() { innermost_ = outer_; }

  /// Ends the program if the index is not in a body, or if the view has no cell to use instead.
  static void note(const placid_view& view, int dimension, int64_t index) {
    stray_watch* const body = innermost_;
    if (body != nullptr && !body->first_.empty() && view.data != nullptr) return;
    std::string which = "a view";
    if (body != nullptr) {
      const std::span views(body->call_.views, body->call_.view_count);
      const auto found = std::ranges::find(views, view.data, &placid_view::data);
      if (found != views.end()) which = concat("views[", found - views.begin(), ']');
    }
    std::string text = concat("index ", index, " in dimension ", dimension, " of ", which,
                              " is outside its declared region [", view.bounds.lo[dimension], ',',
                              view.bounds.hi[dimension], ')');
    if (body == nullptr || view.data == nullptr) {
      (void)std::fprintf(stderr, "Placid: %s\n", text.c_str());
      std::abort();
    }
    body->first_ = std::move(text);
  }

  /// Throws std::out_of_range for the first stray index, if there was one.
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
