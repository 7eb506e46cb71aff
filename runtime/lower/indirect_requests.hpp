// The requests for the rows that via() names.
#pragma once

#include "geometry/named_rows.hpp"
#include "lower/step_builder.hpp"
#include "plan/work.hpp"

namespace placid::detail {

/// For the runtime's own fills and messages: an access to a box, cut down to some of its rows.
access_data only_rows(access_data box, const row_set& rows);
/// Those rows, or none for any other access.
inline row_set given_rows(const access_data& access) {
  const indirection* through = access.relative ? access.relative->through.get() : nullptr;
  return through != nullptr && through->type == indirection::kind::given
             ? through->named->parts.front().rows
             : row_set();
}

/// Adds a checked request for some `rows` of a box to the builder's current step. It is bound to a
/// copy that has memory for the rows of `room`, which include those. There may be no rows.
request& add_rows(step_builder& builder, work& lowered, const access_data& access,
                  resolved_place where, const region& box, const row_set& rows,
                  const row_set& room);

/// A request in the same copy for other rows of its room, of which there are some.
request for_rows(work& lowered, request like, const row_set& rows, request_role role);

/// Adds a request by which a step's kernel reads the numbers of these rows. Returns their array.
array_state& add_list(step_builder& builder, step& to, const row_set& rows);

}  // namespace placid::detail
