// Opens and closes a user's sections.
#include <placid/observation.hpp>

#include "base/section.hpp"

namespace placid {

task_section::task_section(std::string_view name) : outer_(detail::section::current()) {
  detail::section::current() = detail::section::open(std::string(name), outer_);
}

task_section::~task_section() {
  detail::section::current() = std::move(outer_);
}

}  // namespace placid
