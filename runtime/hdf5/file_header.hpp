// All of a file but the cells of its arrays.
#pragma once

#include <cstdint>
#include <vector>

#include "hdf5/file_call.hpp"

namespace placid::detail {

/// HDF5 makes it in memory. The cells are then plain bytes at known places, so any thread of any
/// rank can write them without HDF5, which also never meets a full disk.
struct file_header {
  /// Throws usage_error.
  file_header(const file_call& call, std::span<const hdf5::dataset> arrays,
              const hdf5::attributes& values);

  std::vector<std::byte> bytes;        // with which the file starts
  std::vector<std::uint64_t> offsets;  // of each dataset's first cell
  std::uint64_t file_size = 0;
};

}  // namespace placid::detail
