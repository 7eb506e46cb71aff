// Admission's checks, one at a time, for a call that cannot be refused once its first step is in.
#pragma once

#include "submit/engine.hpp"

namespace placid::detail {

/// It holds the engine's lock. Each method throws usage_error, in the words of admission.
class early_checks {
public:
  early_checks(engine& core, const char* noun, std::string_view name);

  void check_handle(const array_handle* array) const { checks_.check_handle(array); }
  /// That it exists here, and that the body has a form for it.
  void check_place(const exec_place& place, const task_forms& forms);
  /// The access's place, and its region or else `cells`. Returns the one checked. What it reads
  /// must be in `written`; without that, the checks that depend on when it runs are left out.
  region check_cells(const access_data& access, const region* cells, cell_set* written);
  /// All the checks have passed, so the adopted arrays among those checked are lent, on every rank.
  void commit() { checks_.commit(); }
  /// As group_admission::range_of.
  std::pair<region, int> range_of(const task_call& call);

  [[noreturn]] void refuse(const std::string& what) const { checks_.refuse(what); }

private:
  engine::session locked_;
  admission& checks_;
};

}  // namespace placid::detail
