// The header is made twice: once to learn its size, and then with the datasets placed behind it.
#include "hdf5/file_header.hpp"

#include <set>

#include "hdf5/format.hpp"
#include "hdf5/stored_array.hpp"
#include "hdf5/stored_attributes.hpp"

namespace placid::detail {

namespace {

/// Options for a file that is only in `image`. The image ends with the last byte written, as long
/// as nothing flushes the file before it is closed.
hdf5_id in_memory(std::vector<std::byte>& image) {
  constexpr std::size_t growth = 512;
  hdf5_id options(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_core(options, growth, false));
  checked(H5Pset_libver_bounds(options, H5F_LIBVER_V18, H5F_LIBVER_V18));
  H5FD_file_image_callbacks_t calls{};
  calls.image_realloc = [](void* /*old*/, std::size_t size, H5FD_file_image_op_t /*why*/,
                           void* bytes) -> void* {
    auto& grown = *static_cast<std::vector<std::byte>*>(bytes);
    grown.resize(size);
    return grown.data();
  };
  calls.image_free = [](void* /*old*/, H5FD_file_image_op_t /*why*/, void* /*bytes*/) { return 0; };
  calls.udata_copy = [](void* bytes) { return bytes; };
  calls.udata_free = [](void* /*bytes*/) { return 0; };
  calls.udata = &image;
  checked(H5Pset_file_image_callbacks(options, &calls));
  return options;
}

void write_attributes(hid_t file, const hdf5::attributes& values) {
  write_attribute(file, format_attribute, format_version);
  for (const auto& [name, value] : values) {
    if (name == format_attribute)
      throw usage_error(concat("the attribute ", in_quotes(name), " is Placid's own"));
    write_attribute(file, stored_name(name), value);
  }
}

hdf5_id add_dataset(hid_t file, const named_array& array, bool is_placed) {
  const std::string name = stored_name(array.name);
  if (checked(H5Lexists(file, name.c_str(), H5P_DEFAULT)) > 0)
    throw usage_error("two arrays have that name");
  const hdf5_id link(H5Pcreate(H5P_LINK_CREATE));
  checked(H5Pset_char_encoding(link, H5T_CSET_UTF8));
  const hdf5_id options(H5Pcreate(H5P_DATASET_CREATE));
  checked(H5Pset_alloc_time(options, is_placed ? H5D_ALLOC_TIME_EARLY : H5D_ALLOC_TIME_LATE));
  checked(H5Pset_fill_time(options, H5D_FILL_TIME_NEVER));
  checked(H5Pset_obj_track_times(options, false));  // so that equal values give equal files
  const stored_array stored(array);
  return hdf5_id(H5Dcreate2(file, name.c_str(), stored.type, space_of(stored.extents), link,
                            options, H5P_DEFAULT));
}

}  // namespace

file_header::file_header(const file_call& call, std::span<const hdf5::dataset> arrays,
                         const hdf5::attributes& values)
    : offsets(arrays.size()) {
  constexpr std::size_t slack = 4096;
  const hdf5_turn turn;
  for (const bool is_placed : {false, true}) {
    const hdf5_id access = in_memory(bytes);
    if (is_placed) checked(H5Pset_meta_block_size(access, bytes.size() + slack));
    checked(H5Pset_small_data_block_size(access, 0));
    bytes.clear();
    const hdf5_id creation(H5Pcreate(H5P_FILE_CREATE));
    checked(H5Pset_obj_track_times(creation, false));
    // HDF5 first looks for a file of this name, and no file is within /dev/null.
    const hdf5_id file(H5Fcreate("/dev/null/header", H5F_ACC_TRUNC, creation, access));
    call.attempt({}, [&] { write_attributes(file, values); });
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const hdf5_id added =
          call.attempt(i, [&] { return add_dataset(file, arrays[i], is_placed); });
      const hsize_t size = H5Dget_storage_size(added);
      offsets[i] = size > 0 ? H5Dget_offset(added) : 0;
      file_size = std::max<std::uint64_t>(file_size, offsets[i] + size);
    }
  }
  file_size = std::max<std::uint64_t>(file_size, bytes.size());
}

}  // namespace placid::detail
