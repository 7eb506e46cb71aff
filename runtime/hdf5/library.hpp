// Calls HDF5 safely: from one thread at a time, with errors as exceptions, and leaking nothing.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <utility>

#include "base/immovable.hpp"

namespace placid::detail {

/// Every call of HDF5 is made while one of these lives. Not every build of HDF5 has a lock of its
/// own, and each prints its errors unless it is told not to.
class hdf5_turn : immovable {
public:
  hdf5_turn();
  ~hdf5_turn();

private:
  std::scoped_lock<std::recursive_mutex> held_;
  H5E_auto2_t printer_ = nullptr;
  void* printers_data_ = nullptr;
};

/// Throws a usage_error with the cause that HDF5 gives for its last failure.
[[noreturn]] void throw_hdf5_error();

template <class Result>
Result checked(Result result) {
  if (result < 0) throw_hdf5_error();
  return result;
}

/// Owns a file, a dataset, a type or any other object of HDF5.
class hdf5_id {
public:
  explicit hdf5_id(hid_t result) : id_(checked(result)) {}
  hdf5_id(hdf5_id&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  hdf5_id& operator=(hdf5_id&&) = delete;
  ~hdf5_id();

  operator hid_t() const { return id_; }

private:
  hid_t id_;
};

}  // namespace placid::detail
