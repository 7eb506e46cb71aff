// The arrays that one call of a body gets, and what becomes of them if the body keeps them.
#pragma once

#include <vector>

#include "bindings/python/objects.hpp"

namespace placid::binding {

/// With the GIL. The arrays point into memory that is the task's only until its body returns.
class body_views {
public:
  explicit body_views(std::size_t most) { views_.reserve(most); }

  /// A NumPy array for gpu -1, and else an object with __dlpack__.
  nb::handle add(const placid_view& cells, const view_type& type, int gpu);

  /// Takes what the body returned. Throws usage_error if that is a result which it meant to store.
  void drop_result(nb::object result);
  /// After the body has returned. A NumPy array that it kept gets a copy of its values. Returns
  /// false if the body kept anything else that points into the memory, such as a slice.
  bool take_back();

private:
  struct lent {
    placid_view cells;
    view_type type;
    bool is_on_host;
    nb::object root;   // all that points into the memory holds a reference to it
    nb::object shown;  // what the body got
  };

  [[nodiscard]] Py_ssize_t references() const;

  std::vector<lent> views_;
};

}  // namespace placid::binding
