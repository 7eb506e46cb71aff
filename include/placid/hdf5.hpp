// Checkpoints: saves arrays to HDF5 files, and loads them. Link placid::hdf5.
#pragma once

#include <filesystem>
#include <placid/hdf5/attributes.hpp>
#include <placid/hdf5/elements.hpp>
#include <placid/runtime.hpp>
#include <string>
#include <vector>

namespace placid::detail {

struct named_array {
  std::string name;
  access_data cells;
  int rank;
  element_type elements;
  bool is_const;
};

}  // namespace placid::detail

/// With an mpi::runtime, every rank makes each of these calls. None can be made inside a task or a
/// recording. Their errors name the file and the dataset.
namespace placid::hdf5 {

/// An array, or a box of it, and the name that it has in a file.
struct dataset : detail::named_array {
  explicit dataset(named_array untyped) : named_array(std::move(untyped)) {}

  template <class T, int N>
  dataset(std::string name_in_file, const logical_data<T, N>& array)
      : named_array{std::move(name_in_file), array.read(), N, detail::element_type_of<T>(),
                    std::is_const_v<T>} {}

  template <class T, int N>
  dataset(std::string name_in_file, const logical_data<T, N>& array,
          const std::type_identity_t<box<N>>& part)
      : dataset(std::move(name_in_file), array) {
    cells = array.read(part);
  }
};

/// Submits tasks that write the values which the arrays have at this point in the order. The new
/// file replaces an older one once it is whole and on disk. If it cannot be, runtime::wait throws.
///
/// It first waits for an earlier save to that file. A task_error from this call is that of an
/// earlier save, which no call has thrown yet, and this one has been submitted all the same.
void save(runtime& rt, const std::filesystem::path& file, const std::vector<dataset>& arrays,
          const attributes& values = {});

// The calls below first wait for this runtime's saves to the file, and throw their failures.

/// Overwrites the arrays, and returns the file's attributes once it has been read. Each place of
/// the grid gets just its own piece. After a usage_error, no array has changed.
attributes load(runtime& rt, const partitioner& split, const exec_place& grid,
                const std::filesystem::path& file, const std::vector<dataset>& arrays);
/// The same with blocked{}, or for one place.
attributes load(runtime& rt, const exec_place& grid, const std::filesystem::path& file,
                const std::vector<dataset>& arrays);
/// The same to the host, or with blocked{} over the hosts of all ranks.
attributes load(runtime& rt, const std::filesystem::path& file, const std::vector<dataset>& arrays);

/// The shape of a dataset, for making an array to load it into.
[[nodiscard]] std::vector<index_t> extents_of(runtime& rt, const std::filesystem::path& file,
                                              const std::string& name);

}  // namespace placid::hdf5
