// Checks the indices of PLACID_AT1, PLACID_AT2 and PLACID_AT3.
#include "bindings/c/stray_watch.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "base/text.hpp"

namespace placid::detail::c {

void stray_watch::note(const placid_view& view, int dimension, int64_t index) {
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

}  // namespace placid::detail::c

int64_t placid_checked_step(const placid_view* view, int dimension, int64_t index) {
  const placid_box& cells = view->bounds;
  if (cells.lo[dimension] <= index && index < cells.hi[dimension])
    return (index - cells.lo[dimension]) * view->stride[dimension];
  placid::detail::c::stray_watch::note(*view, dimension, index);
  return 0;
}
