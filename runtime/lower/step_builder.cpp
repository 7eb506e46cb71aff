// The rarer kinds of request.
#include "lower/step_builder.hpp"

#include "base/text.hpp"

namespace placid::detail {

request& step_builder::add_scratch(const access_data& access, place_id place, place_id user) {
  request& made = step_->requests.emplace_back(nullptr, access.mode, access.cells, place, user);
  if (access.cells.hi[0] < 0 ||
      __builtin_mul_overflow(volume(access.cells), access.scratch_element_bytes, &made.bytes)) {
    checks.refuse(concat("asks for scratch of ", access.cells.hi[0], " elements"));
  }
  return made;
}

region step_builder::check_access(const access_data& access, const region* cells) {
  begin_spare_step();
  if (access.mode == access_mode::scratch) checks.refuse("cannot take scratch");
  const place_id host = place_id::host();
  const request& made =
      open_request(access, places.resolve(access.place, {host}, access.array.get()), host, cells);
  checks.check_cells(made, *access.array);
  return made.cells;
}

}  // namespace placid::detail
