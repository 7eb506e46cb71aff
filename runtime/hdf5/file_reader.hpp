// Reads any HDF5 file, whether Placid or another program wrote it. All here throws usage_error.
#pragma once

#include "geometry/layout.hpp"
#include "hdf5/stored_array.hpp"

namespace placid::detail {

class file_reader {
public:
  /// It throws std::system_error too.
  explicit file_reader(const std::filesystem::path& path);

  [[nodiscard]] const hdf5::attributes& values() const { return values_; }
  [[nodiscard]] hdf5_id open_dataset(const std::string& name) const;
  [[nodiscard]] std::vector<index_t> extents_of(const std::string& name) const;

private:
  hdf5_id file_;
  bool is_placids_ = false;
  hdf5::attributes values_;
};

/// A dataset that has the shape and the elements of an array. Boxes have that array's indices.
class dataset_reader {
public:
  /// Make it while an hdf5_turn lives.
  dataset_reader(const file_reader& file, const named_array& array);

  /// Throws now what reading these cells would, short of a failure of the disk.
  void try_reading(const region& cells) const;
  /// `to` has the box of `cells`, and any strides.
  void read(const region& cells, const layout& to) const;

private:
  void read_packed(const region& cells, std::byte* to) const;

  stored_array wanted_;
  hdf5_id dataset_;
  region all_;
  int rank_;
  std::size_t element_bytes_;
  bool is_chunked_ = false;
  bool may_have_holes_ = false;
};

}  // namespace placid::detail
