// Numbers are stored with 64 bits, and text as UTF-8. Other forms are read too.
#include "hdf5/stored_attributes.hpp"

#include "base/scope_exit.hpp"
#include "hdf5/stored_array.hpp"

namespace placid::detail {

namespace {

hid_t type_of(const std::vector<std::int64_t>& /*numbers*/) {
  return H5T_NATIVE_INT64;
}
hid_t type_of(const std::vector<std::uint64_t>& /*numbers*/) {
  return H5T_NATIVE_UINT64;
}
hid_t type_of(const std::vector<double>& /*numbers*/) {
  return H5T_NATIVE_DOUBLE;
}

struct attribute_writer {
  hid_t file;
  const std::string& name;
  bool is_list;

  void write(hid_t type, const std::vector<hsize_t>& extents, const void* value) const {
    const hdf5_id options(H5Pcreate(H5P_ATTRIBUTE_CREATE));
    checked(H5Pset_char_encoding(options, H5T_CSET_UTF8));
    const hdf5_id made(
        H5Acreate2(file, name.c_str(), type, space_of(extents), options, H5P_DEFAULT));
    if (value != nullptr) checked(H5Awrite(made, type, value));
  }

  void operator()(std::monostate /*unknown*/) const {}

  /// Text of variable length would have no checksum, and HDF5 can crash on it if it is damaged.
  void operator()(const std::string& text) const {
    if (text.find('\0') != std::string::npos)
      throw usage_error("the text of an attribute cannot hold a null character");
    const hdf5_id type(H5Tcopy(H5T_C_S1));
    checked(H5Tset_size(type, text.size() + 1));
    checked(H5Tset_cset(type, H5T_CSET_UTF8));
    write(type, {}, text.c_str());
  }

  template <class T>
  void operator()(const std::vector<T>& numbers) const {
    write(type_of(numbers), std::vector<hsize_t>(is_list ? 1 : 0, numbers.size()), numbers.data());
  }
};

std::string read_text(hid_t attribute, hid_t type) {
  if (checked(H5Tis_variable_str(type)) == 0) {
    std::vector<char> text(H5Tget_size(type) + 1);
    checked(H5Aread(attribute, type, text.data()));
    return text.data();
  }
  char* text = nullptr;
  checked(H5Aread(attribute, type, &text));
  const scope_exit done([&] { H5free_memory(text); });
  return text != nullptr ? text : "";
}

template <class T>
attribute_value read_numbers(hid_t attribute, const std::vector<hsize_t>& extents) {
  std::vector<T> numbers(extents.empty() ? 1 : extents.front());
  if (!numbers.empty()) checked(H5Aread(attribute, type_of(numbers), numbers.data()));
  return extents.empty() ? attribute_value(numbers.front()) : attribute_value(numbers);
}

attribute_value read_attribute(hid_t attribute) {
  const hdf5_id type(H5Aget_type(attribute));
  const std::vector<hsize_t> extents = extents_of_space(hdf5_id(H5Aget_space(attribute)));
  if (extents.size() > 1) return {};
  switch (H5Tget_class(type)) {
    case H5T_STRING:
      if (!extents.empty() && extents.front() != 1) return {};
      return read_text(attribute, type);
    case H5T_FLOAT:
      return read_numbers<double>(attribute, extents);
    case H5T_ENUM:
    case H5T_INTEGER:
      return type_text(type) == "uint64" ? read_numbers<std::uint64_t>(attribute, extents)
                                         : read_numbers<std::int64_t>(attribute, extents);
    default:
      return {};
  }
}

}  // namespace

void write_attribute(hid_t file, const std::string& name, const attribute_value& value) {
  std::visit(attribute_writer{file, name, value.is_list}, value.held);
}

std::map<std::string, attribute_value> read_attributes(hid_t file) {
  std::vector<std::string> names;
  const auto add = [](hid_t /*of*/, const char* name, const H5A_info_t* /*about*/, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return herr_t{0};
  };
  checked(H5Aiterate2(file, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &names));
  std::map<std::string, attribute_value> all;
  for (const std::string& each : names)
    all[each] = read_attribute(hdf5_id(H5Aopen(file, each.c_str(), H5P_DEFAULT)));
  return all;
}

}  // namespace placid::detail
