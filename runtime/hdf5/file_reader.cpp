// HDF5 finds the cells, decompresses them and orders their bytes.
#include "hdf5/file_reader.hpp"

#include <unistd.h>

#include <system_error>

#include "base/text.hpp"
#include "driver/host_copy.hpp"
#include "hdf5/format.hpp"
#include "hdf5/stored_attributes.hpp"
#include "hdf5/windows.hpp"

namespace placid::detail {

namespace {

hdf5_id open_for_reading(const std::filesystem::path& path) {
  if (access(path.c_str(), R_OK) != 0) throw std::system_error(errno, std::generic_category());
  if (!is_regular_file(path)) throw usage_error("it is not a regular file");
  const hdf5_turn turn;
  try {
    return hdf5_id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  } catch (const usage_error& problem) {
    throw usage_error(
        concat("it is cut off, damaged, being written, or not an HDF5 file. ", problem.what()));
  }
}

std::string shape_text(const std::vector<hsize_t>& extents) {
  std::string text;
  for (const hsize_t each : extents) text += concat(text.empty() ? "" : ", ", each);
  return '(' + text + ')';
}

}  // namespace

file_reader::file_reader(const std::filesystem::path& path) : file_(open_for_reading(path)) {
  const hdf5_turn turn;
  const std::map<std::string, attribute_value> stored = read_attributes(file_);
  is_placids_ = stored.contains(format_attribute);
  values_.file_ = path.string();
  for (const auto& [name, value] : stored)
    values_.set(is_placids_ ? users_name(name) : name, value);
  if (!is_placids_) return;
  if (const auto version = values_.get<std::int64_t>(format_attribute); version > format_version) {
    throw usage_error(concat("it has version ", version,
                             " of the format, and this Placid reads up to ", format_version));
  }
  values_.values_.erase(format_attribute);
}

hdf5_id file_reader::open_dataset(const std::string& name) const {
  const hdf5_turn turn;
  const auto lacks = [this](const std::string& path) {
    if (path.empty() || path.find('\0') != std::string::npos) return true;
    const htri_t found = H5Lexists(file_, path.c_str(), H5P_DEFAULT);
    // It fails for a missing group too, but with no group in the path, the file is unreadable.
    return (path.find('/') == std::string::npos ? checked(found) : found) <= 0;
  };
  std::string link = is_placids_ ? stored_name(name) : name;
  // Another program may have added a group to one of Placid's files.
  if (lacks(link) && name.find('/', 1) != std::string::npos) link = name;
  if (lacks(link)) throw usage_error("the file has no such dataset");
  // Each window would otherwise decompress a large chunk again.
  const hdf5_id options(H5Pcreate(H5P_DATASET_ACCESS));
  checked(H5Pset_chunk_cache(options, H5D_CHUNK_CACHE_NSLOTS_DEFAULT, 2 * most_window_bytes,
                             H5D_CHUNK_CACHE_W0_DEFAULT));
  return hdf5_id(H5Dopen2(file_, link.c_str(), options));
}

std::vector<index_t> file_reader::extents_of(const std::string& name) const {
  const hdf5_turn turn;
  const std::vector<hsize_t> extents = extents_of_space(hdf5_id(H5Dget_space(open_dataset(name))));
  return {extents.begin(), extents.end()};
}

dataset_reader::dataset_reader(const file_reader& file, const named_array& array)
    : wanted_(array),
      dataset_(file.open_dataset(array.name)),
      all_(cells_of(array)),
      rank_(array.rank),
      element_bytes_(array.elements.bytes) {
  const std::vector<hsize_t> extents = extents_of_space(hdf5_id(H5Dget_space(dataset_)));
  if (extents != wanted_.extents) {
    throw usage_error(concat("the dataset has the shape ", shape_text(extents),
                             ", but the array has ", shape_text(wanted_.extents)));
  }
  const std::string type = type_text(hdf5_id(H5Dget_type(dataset_)));
  if (type != type_text(wanted_.type)) {
    throw usage_error(
        concat("the dataset holds ", type, ", but the array holds ", type_text(wanted_.type)));
  }
  const hdf5_id options(H5Dget_create_plist(dataset_));
  // Where one of those is missing or short, HDF5 would give zeros without a word.
  if (H5Pget_layout(options) == H5D_VIRTUAL || checked(H5Pget_external_count(options)) > 0)
    throw usage_error("the dataset keeps its values in other files");
  is_chunked_ = H5Pget_layout(options) == H5D_CHUNKED;
  may_have_holes_ = is_chunked_ || H5Dget_storage_size(dataset_) == 0;
}

void dataset_reader::read_packed(const region& cells, std::byte* to) const {
  const hdf5_turn turn;
  std::vector<hsize_t> first(wanted_.extents.size());
  std::vector<hsize_t> extents = wanted_.extents;
  for (int d = 0; d < rank_; ++d) {
    first[d] = cells.lo[d] - all_.lo[d];
    extents[d] = extent(cells, d);
  }
  const hdf5_id chosen = space_of(wanted_.extents);
  if (!extents.empty())
    checked(H5Sselect_hyperslab(chosen, H5S_SELECT_SET, first.data(), nullptr, extents.data(),
                                nullptr));
  // Where a dataset was never written and has no fill value, HDF5 leaves the memory alone.
  if (may_have_holes_) std::memset(to, 0, volume(cells) * element_bytes_);
  checked(H5Dread(dataset_, wanted_.type, space_of(extents), chosen, H5P_DEFAULT, to));
}

/// Any chunk may be damaged. Other datasets are one run of bytes, so their last cell stands for
/// all.
void dataset_reader::try_reading(const region& cells) const {
  const region last{moved({cells.hi, {}}, {1, 1, 1, 1}, -1).lo, cells.hi};
  std::vector<std::byte> buffer;
  for (const region& window : windows_of(is_chunked_ ? cells : last, element_bytes_)) {
    buffer.resize(volume(window) * element_bytes_);
    read_packed(window, buffer.data());
  }
}

void dataset_reader::read(const region& cells, const layout& to) const {
  std::vector<std::byte> buffer;
  for (const region& window : windows_of(cells, element_bytes_)) {
    layout packed = as_in_files(window, element_bytes_);
    if (is_laid_out_as(to, packed)) {
      read_packed(window, to.address_of(window.lo));
      continue;
    }
    buffer.resize(volume(window) * element_bytes_);
    packed.base = buffer.data();
    read_packed(window, packed.base);
    copy_on_host(simplified(shape_by_element(to, window, packed, window.lo)));
  }
}

}  // namespace placid::detail
