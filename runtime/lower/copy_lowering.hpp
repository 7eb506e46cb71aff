// Lowers a copy, and divides one that names no place among the places that have its cells.
#pragma once

#include <vector>

#include "lower/step_builder.hpp"
#include "plan/work.hpp"

namespace placid::detail {

/// Makes the builder's current step copy between two places. `cells`, if given, are the boxes to
/// read and to write, instead of the accesses' own.
void add_copy(step_builder& builder, const access_data& from, resolved_place source,
              const access_data& to, resolved_place target,
              const std::array<region, 2>* cells = nullptr);

/// This is the one lowering that looks at where cells are. Any answer gives the right values, so it
/// does no harm if earlier calls are still to be planned.
class copy_lowering {
public:
  explicit copy_lowering(step_builder& builder) : builder_(builder) {}

  /// The builder has begun a step at the place that takes the cells that are nowhere. `to` names no
  /// place, or else the host.
  work& lower(const access_data& from, const access_data& to);

private:
  /// Some of the source's cells, which have one filling or are in one copy. Both may be null.
  struct part {
    const std::vector<std::byte>* filling;
    const instance* holder;
    std::vector<region> boxes{};
  };

  void find_parts(array_state& array, const region& cells, bool is_whole, bool is_for_host);

  step_builder& builder_;
  work lowered_;
  std::vector<part> parts_;
  std::vector<fill_value> fillings_;  // so that they outlast the steps that overwrite their cells
};

}  // namespace placid::detail
