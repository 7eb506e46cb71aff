// Boxes, as Python writes them: a (start, stop) for each dimension.
#pragma once

#include <optional>

#include "bindings/python/interpreter.hpp"
#include "geometry/region.hpp"

namespace placid::binding {

struct ranked_box {
  detail::region cells;
  int rank;
};

/// Of anything with __index__ but a bool.
std::optional<index_t> integer_from(nb::handle given);

/// A dimension may be a range too, and one dimension may stand alone. Throws usage_error.
ranked_box box_from(nb::handle given);
/// A placid.Box.
nb::object box_of(const detail::region& cells, int rank);

}  // namespace placid::binding
