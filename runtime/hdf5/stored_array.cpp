// Makes HDF5's types as h5py does, and describes any of them.
#include "hdf5/stored_array.hpp"

#include <algorithm>
#include <memory>
#include <set>

#include "arrays/array_handle.hpp"
#include "base/text.hpp"
#include "observe/users_text.hpp"

namespace placid::detail {

namespace {

/// Appends the lengths of an array of arrays, and returns what the innermost holds.
const element_type& innermost(const element_type& element, std::vector<hsize_t>& extents) {
  const element_type* inner = &element;
  for (; inner->form == element_type::kind::array; inner = &inner->parts.front())
    extents.push_back(inner->bytes / inner->parts.front().bytes);
  return *inner;
}

/// A load would lose a member that the list leaves out.
void require_every_member(const element_type& record) {
  if (!record.padding.is_known) return;
  std::size_t room = record.bytes + block_alignment;
  std::vector<unsigned char> storage(room, 1);
  void* start = storage.data();
  auto* element =
      static_cast<unsigned char*>(std::align(block_alignment, record.bytes, start, room));
  if (record.padding.clear != nullptr) record.padding.clear(element);
  for (const element_type& each : record.parts) std::fill_n(element + each.offset, each.bytes, 0);
  const unsigned char* missed = std::find(element, element + record.bytes, 1);
  if (missed == element + record.bytes) return;
  throw usage_error(concat("describe() leaves out the member at byte ", missed - element,
                           " of a struct of ", record.bytes, " bytes"));
}

hid_t integer_of(std::size_t bytes, bool is_signed) {
  if (bytes == 1) return is_signed ? H5T_NATIVE_INT8 : H5T_NATIVE_UINT8;
  if (bytes == 2) return is_signed ? H5T_NATIVE_INT16 : H5T_NATIVE_UINT16;
  if (bytes == 4) return is_signed ? H5T_NATIVE_INT32 : H5T_NATIVE_UINT32;
  return is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
}

hdf5_id boolean_type() {
  hdf5_id type(H5Tenum_create(H5T_NATIVE_INT8));
  for (const bool value : {false, true})
    checked(H5Tenum_insert(type, value ? "TRUE" : "FALSE", &value));
  return type;
}

hdf5_id type_of(const element_type& element) {
  using enum element_type::kind;
  switch (element.form) {
    case boolean:
      return boolean_type();
    case signed_integer:
    case unsigned_integer:
      return hdf5_id(H5Tcopy(integer_of(element.bytes, element.form == signed_integer)));
    case real:
      return hdf5_id(
          H5Tcopy(element.bytes == sizeof(float) ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE));
    case array: {
      std::vector<hsize_t> extents;
      const hdf5_id each = type_of(innermost(element, extents));
      return hdf5_id(H5Tarray_create2(each, extents.size(), extents.data()));
    }
    case record: {
      require_every_member(element);
      hdf5_id type(H5Tcreate(H5T_COMPOUND, element.bytes));
      for (const element_type& each : element.parts)
        checked(H5Tinsert(type, each.name.c_str(), each.offset, type_of(each)));
      return type;
    }
    default:
      return hdf5_id(H5Tcreate(H5T_OPAQUE, element.bytes));
  }
}

std::vector<hsize_t> extents_of_cells(const named_array& array) {
  const region cells = cells_of(array);
  std::vector<hsize_t> extents(array.rank);
  for (int d = 0; d < array.rank; ++d) extents[d] = extent(cells, d);
  return extents;
}

std::string members_text(hid_t type) {
  std::set<std::string> members;
  for (int i = checked(H5Tget_nmembers(type)) - 1; i >= 0; --i) {
    const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(type, i),
                                                               &H5free_memory);
    if (!name) throw_hdf5_error();
    members.insert(concat(in_quotes(one_line(name.get())), ": ",
                          type_text(hdf5_id(H5Tget_member_type(type, i)))));
  }
  std::string text;
  for (const std::string& each : members) text += (text.empty() ? "" : ", ") + each;
  return '{' + text + '}';
}

std::string array_text(hid_t type) {
  std::vector<hsize_t> extents(checked(H5Tget_array_ndims(type)));
  checked(H5Tget_array_dims2(type, extents.data()));
  std::string text = type_text(hdf5_id(H5Tget_super(type)));
  for (const hsize_t each : extents) text += concat('[', each, ']');
  return text;
}

}  // namespace

region cells_of(const named_array& array) {
  return array.cells.whole ? array.cells.array->bounds() : array.cells.cells;
}

stored_array::stored_array(const named_array& array)
    : extents(extents_of_cells(array)), type(type_of(innermost(array.elements, extents))) {}

hdf5_id space_of(const std::vector<hsize_t>& extents) {
  if (extents.empty()) return hdf5_id(H5Screate(H5S_SCALAR));
  return hdf5_id(H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr));
}

std::vector<hsize_t> extents_of_space(hid_t space) {
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {0};
  std::vector<hsize_t> extents(checked(H5Sget_simple_extent_ndims(space)));
  checked(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
  return extents;
}

std::string type_text(hid_t type) {
  const std::size_t bytes = H5Tget_size(type);
  switch (H5Tget_class(type)) {
    case H5T_INTEGER:
      return concat(H5Tget_sign(type) == H5T_SGN_NONE ? "uint" : "int", 8 * bytes);
    case H5T_FLOAT:
      return concat("float", 8 * bytes);
    case H5T_OPAQUE:
      return concat(bytes, " bytes");
    case H5T_ENUM:
      return H5Tequal(type, boolean_type()) > 0 ? "bool" : "an enumeration";
    case H5T_ARRAY:
      return array_text(type);
    case H5T_COMPOUND:
      return members_text(type);
    case H5T_STRING:
      return "text";
    default:
      return "a type that no array can have";
  }
}

}  // namespace placid::detail
