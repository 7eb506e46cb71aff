// The one lock around HDF5, and the text of its errors.
#include "hdf5/library.hpp"

#include <placid/error.hpp>

#include "observe/users_text.hpp"

namespace placid::detail {

namespace {

std::recursive_mutex& library_lock() {
  static auto* const lock = new std::recursive_mutex;  // never destroyed: exit may finish tasks
  return *lock;
}

}  // namespace

hdf5_turn::hdf5_turn() : held_(library_lock()) {
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printers_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

hdf5_turn::~hdf5_turn() {
  H5Eset_auto2(H5E_DEFAULT, printer_, printers_data_);
}

/// The innermost entry has the cause, but for the search for a filter, which lists its folders.
void throw_hdf5_error() {
  std::string cause;
  const auto keep_first = [](unsigned /*depth*/, const H5E_error2_t* entry, void* text) -> herr_t {
    auto& first = *static_cast<std::string*>(text);
    if (first.empty() && entry->desc != nullptr && entry->maj_num != H5E_PLUGIN)
      first = entry->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  H5Eclear2(H5E_DEFAULT);
  throw usage_error("HDF5 reports: " + one_line(cause));
}

hdf5_id::~hdf5_id() {
  if (id_ == H5I_INVALID_HID) return;
  const hdf5_turn turn;
  H5Idec_ref(id_);
}

}  // namespace placid::detail
