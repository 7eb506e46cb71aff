// The compiled half of hdf5::attributes.
#include <placid/error.hpp>
#include <placid/hdf5/attributes.hpp>

#include "hdf5/file_call.hpp"

namespace placid::hdf5 {

attributes::attributes(std::initializer_list<values::value_type> given) {
  for (const values::value_type& each : given) {
    if (!values_.insert(each).second) refuse(each.first, "is given twice");
  }
}

const detail::attribute_value& attributes::find(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) refuse(name, "is missing");
  return found->second;
}

void attributes::refuse(std::string_view name, const char* why) const {
  throw usage_error(detail::concat("the attribute ", detail::quoted_line(name),
                                   file_.empty() ? "" : " of " + detail::quoted_line(file_), ' ',
                                   why));
}

}  // namespace placid::hdf5
