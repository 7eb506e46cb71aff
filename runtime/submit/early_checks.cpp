// Calls the parts of admission that change nothing.
#include "submit/early_checks.hpp"

#include "submit/group_admission.hpp"

namespace placid::detail {

early_checks::early_checks(engine& core, const char* noun, std::string_view name)
    : locked_(core), checks_(core.admission_) {
  core.open_planner();
  checks_.begin(noun, name, 0);
}

void early_checks::check_place(const exec_place& place, const task_forms& forms) {
  checks_.run_at(place, forms, checks_.affine_);
  checks_.placed_ = false;
}

region early_checks::check_cells(const access_data& access, const region* cells,
                                 cell_set* written) {
  checks_.begin_step();
  const place_id host = place_id::host();
  const admission::memory where = checks_.resolve(access.place, {host}, access.array.get());
  const request& made = checks_.open_request(access, where, host, cells);
  if (made.is_empty || written == nullptr) return made.cells;
  if (made.reads()) checks_.check_written(made, *written);
  checks_.check_guards(made, *access.array);
  return made.cells;
}

std::pair<region, int> early_checks::range_of(const task_call& call) {
  return group_admission::range_of(checks_, call);
}

}  // namespace placid::detail
