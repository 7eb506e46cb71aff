// An array's shape and elements in HDF5's terms.
#pragma once

#include <placid/hdf5.hpp>
#include <vector>

#include "hdf5/library.hpp"

namespace placid::detail {

/// The box that is saved or loaded. The array's handle is not empty.
region cells_of(const named_array& array);

/// An element that is itself an array adds dimensions, as NumPy's users expect. Make it while an
/// hdf5_turn lives.
struct stored_array {
  /// Throws usage_error if the description of a struct leaves out a member.
  explicit stored_array(const named_array& array);

  std::vector<hsize_t> extents;
  hdf5_id type;  // as it is in memory
};

/// A dataspace, which is scalar if there are no extents.
hdf5_id space_of(const std::vector<hsize_t>& extents);
std::vector<hsize_t> extents_of_space(hid_t space);

/// Such as `float64` or `{"v": float32[3], "x": int8}`. It leaves out the order of bytes and of
/// members, and their offsets, so types with the same text convert without loss.
std::string type_text(hid_t type);

}  // namespace placid::detail
