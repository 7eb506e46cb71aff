// Writes and reads the attributes of a file. Call these while an hdf5_turn lives.
#pragma once

#include <placid/hdf5/attributes.hpp>

#include "hdf5/library.hpp"

namespace placid::detail {

void write_attribute(hid_t file, const std::string& name, const attribute_value& value);
/// Under the names that the file has for them.
std::map<std::string, attribute_value> read_attributes(hid_t file);

}  // namespace placid::detail
