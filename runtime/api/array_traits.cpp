// The compiled half of array_traits.hpp.
#include <placid/array_traits.hpp>
#include <placid/error.hpp>

#include "base/text.hpp"

namespace placid::detail {

void throw_unsuitable_view(const char* type) {
  throw usage_error(concat(
      "this ", type, " cannot have the view's extents and strides. Use a type ",
      "with strides of its own, or else an array of the same layout and a ", "packed() access"));
}

}  // namespace placid::detail
